// Calls between Go and C, as a program or as a C library.
package main

/*
void c_middle(void);
void c_calls_back(void);
void c_needs_registers(void);
void c_starts_thread(void);
*/
import "C"

import "os"

var sink int

//go:noinline
func leaf() {
	for i := 0; i < 100000000; i++ {
		sink += i
	}
}

//export Callback
func Callback() { leaf() }

//go:noinline
func caller(name string) {
	switch name {
	case "call":
		C.c_middle()
	case "callback":
		C.c_calls_back()
	case "registers":
		C.c_needs_registers()
	case "thread":
		C.c_starts_thread()
	}
}

func main() {
	for _, name := range os.Args[1:] {
		caller(name)
	}
}
