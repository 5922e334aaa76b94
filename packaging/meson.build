subdir('service')

if not meson.can_run_host_binaries()
  message('Manual pages and completions are left out: their generator can\'t run in a cross build')
  subdir_done()
endif

generate = executable('generate', 'generate.c', 'man.c', 'completion.c',
                      objects: pconv.extract_objects(command_sources), dependencies: core)

datadir = get_option('datadir')
custom_target('manuals',
  output: ['man1', 'pconv', '_pconv', 'pconv.fish'],
  command: [generate, '@OUTPUT@'],
  install: true,
  install_dir: [
    get_option('mandir'), datadir / 'bash-completion/completions',
    datadir / 'zsh/site-functions', datadir / 'fish/vendor_completions.d',
  ],
)
