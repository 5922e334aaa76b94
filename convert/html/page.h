/* page: the flame graph's document, which embed.py builds from this folder. Both end in a NUL. */
#pragma once

extern const unsigned char html_before_data[];
extern const unsigned char html_after_data[];
