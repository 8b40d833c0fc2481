#include "proxy/base/note.h"

#include <stdio.h>

#include "common/buf.h"

void note(const char *format, ...)
{
    AUTO_BUF struct buf line = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rowfence: %s\n", line.data);
}
