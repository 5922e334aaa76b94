criterion = declare_dependency(
  link_with: static_library('plain-runner', 'runner.c', include_directories: includes),
  include_directories: include_directories('.'),
)
