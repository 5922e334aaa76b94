# These tests use the real kernel, and have its calls fail in turn.
wrapped = [
  'calloc', 'close', 'epoll_create1', 'epoll_ctl', 'fork', 'fstat64', 'ioctl', 'malloc',
  'mkostemp64', 'mmap64', 'open64', 'opendir', 'poll', 'pread64', 'pthread_create', 'pwrite64',
  'read', 'realloc', 'realpath', 'rename', 'send', 'socketpair', 'stat64', 'syscall', 'uname',
  'write',
]
record_sources = files(
  'failures.c', '../count.c', '../../capture/sampling/session.c',
  '../../capture/sampling/synthesize.c', '../../support/live_kernel.c',
)
wrap_flags = []
foreach name : wrapped
  wrap_flags += '-Wl,--wrap=' + name
endforeach
test('record', executable('test-record', record_sources, dependencies: [core, criterion],
                          link_args: wrap_flags),
     args: '--jobs=1', timeout: 600)
