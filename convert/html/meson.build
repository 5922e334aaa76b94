page_scripts = files(
  'dom.js', 'format.js', 'profile.js', 'names.js', 'address.js', 'waits.js', 'selection.js',
  'patterns.js', 'shaping.js', 'shaping_controls.js', 'ranking.js', 'search.js', 'frames.js',
  'matches.js', 'palette.js', 'details.js', 'flame.js', 'finder.js', 'axis.js', 'range.js',
  'bars.js', 'strip.js', 'columns.js', 'table.js', 'hot_lines.js', 'inspector.js', 'header.js',
  'menus.js', 'threads.js', 'thread_menu.js', 'lanes.js', 'main.js',
)

core_sources += custom_target('html-page',
  input: [files('page.html', 'page.css'), page_scripts],
  output: 'html_page.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)
