folders = {}
foreach name : ['bindir', 'datadir', 'libexecdir']
  folders += {name: get_option('prefix') / get_option(name)}
endforeach

# systemd looks in lib/, whatever the folder for libraries is.
configure_file(input: 'pconv.service.in', output: 'pconv.service', configuration: folders,
               install_dir: 'lib/systemd/system', install_tag: 'service')
install_data('90-pconv.preset', install_dir: 'lib/systemd/system-preset', install_tag: 'service')
install_data('pconv.sysusers', rename: 'pconv.conf', install_dir: 'lib/sysusers.d',
             install_tag: 'service')
install_data('start-service', install_dir: get_option('libexecdir') / 'pconv',
             install_mode: 'rwxr-xr-x', install_tag: 'service')
# Not into /etc, where installing again would overwrite the administrator's settings.
install_data('pconv.default', install_dir: get_option('datadir') / 'pconv', install_tag: 'service')
