wrapped = ['malloc', 'calloc', 'realloc', 'strdup', 'strndup']
wrap_arguments = []
foreach name : wrapped
  wrap_arguments += '-Wl,--wrap=' + name
endforeach

test('jobs', executable('test-jobs', 'allocations.c', dependencies: [core, criterion],
                        link_args: wrap_arguments),
     env: test_environment, timeout: 600)
