test('library', executable('test-library', 'public.c', include_directories: includes,
                           link_with: libpconv, dependencies: criterion),
     env: test_environment)
