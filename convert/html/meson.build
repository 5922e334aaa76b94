page_scripts = files(
  'dom.js', 'format.js', 'names.js', 'profile.js', 'waits.js', 'selection.js', 'search.js',
  'frames.js', 'palette.js', 'details.js', 'flame.js', 'range.js', 'bars.js', 'strip.js',
  'columns.js', 'table.js', 'header.js', 'menus.js', 'threads.js', 'lanes.js', 'main.js',
)

core_sources += custom_target('html-page',
  input: [files('page.html', 'page.css'), page_scripts],
  output: 'html_page.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)
