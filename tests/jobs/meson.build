wrapped = ['malloc', 'calloc', 'realloc', 'strdup', 'strndup']
wrap_arguments = []
foreach name : wrapped
  wrap_arguments += '-Wl,--wrap=' + name
endforeach

test('jobs', executable('test-jobs', 'allocations.c', link_with: harness_library,
                        dependencies: [core, criterion], link_args: wrap_arguments),
     env: test_environment, timeout: 600)
