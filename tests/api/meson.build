wrapped = ['malloc', 'calloc', 'realloc', 'strdup', 'strndup']
wrap_arguments = []
foreach name : wrapped
  wrap_arguments += '-Wl,--wrap=' + name
endforeach

api_sources = run_command(list_sources, '.', check: true).stdout().split()
test('api', executable('test-api', api_sources, dependencies: [core, criterion],
                       link_args: wrap_arguments),
     env: test_environment, timeout: 600)
