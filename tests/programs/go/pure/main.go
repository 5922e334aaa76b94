// Spends time in each place that the arguments name. Every one is a direct callee of main.main.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var (
	sink int
	kept []byte
)

func inlinedInner(i int) int { return i*i ^ sink }

func inlinedOuter(i int) int { return inlinedInner(i) + inlinedInner(i>>3) }

//go:noinline
func leaf(n int) {
	for i := 0; i < n; i++ {
		sink += inlinedOuter(i)
	}
}

//go:noinline
func largeFrame(n int) {
	var room [300]int
	room[n%300] = n
	leaf(n)
	sink += room[sink&255]
}

// Short calls, so that many samples are in the first and last instructions of functions.
//
//go:noinline
func calls() {
	for i := 0; i < 100000; i++ {
		largeFrame(i & 7)
	}
}

//go:noinline
func recurse(depth int, work func()) {
	var room [100]int
	room[depth%100] = depth
	if depth == 0 {
		work()
	} else {
		recurse(depth-1, work)
	}
	sink += room[sink&63]
}

// More stack than is copied.
//
//go:noinline
func deep() { recurse(80, calls) }

// The runtime gets large blocks on the system stack.
//
//go:noinline
func allocate() {
	for i := 0; i < 100; i++ {
		kept = make([]byte, 40000)
	}
}

// The vdso runs on the system stack.
//
//go:noinline
func clock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func grow() {
	done := make(chan bool)
	go func() {
		recurse(50, func() {})
		done <- true
	}()
	<-done
}

//go:noinline
func yield() {
	for i := 0; i < 1000; i++ {
		runtime.Gosched()
	}
}

// The runtime's handler ignores this signal, on a stack of its own.
//
//go:noinline
func signal() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for i := 0; i < 100; i++ {
		syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGWINCH)
	}
}

//go:noinline
func store(at *int) { *at = 1 }

// The handler makes the faulting function seem to call runtime.sigpanic.
//
//go:noinline
func fault() {
	defer func() {
		recover()
		calls()
	}()
	store(nil)
}

//go:noinline
func storeAfterCall(at *int) {
	defer func() { recover() }()
	leaf(0)
	*at = 1
}

// The handler interrupts a function that has a frame.
//
//go:noinline
func faults() {
	for i := 0; i < 100; i++ {
		storeAfterCall(nil)
	}
}

func main() {
	places := map[string]func(){
		"calls": calls, "deep": deep, "allocate": allocate, "clock": clock, "grow": grow,
		"yield": yield, "signal": signal, "fault": fault, "faults": faults,
	}
	for _, name := range os.Args[1:] {
		for start := cpuTime(); cpuTime()-start < 150*time.Millisecond; {
			places[name]()
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
