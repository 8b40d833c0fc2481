#include "cli/sql_input.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "plan/template.h"

bool sql_input_read(const char *operand, struct buf *sql, struct error *error)
{
    if (operand && strcmp(operand, "-") != 0) {
        buf_add_text(sql, operand);
    } else {
        if (isatty(STDIN_FILENO))
            fputs("Type the SQL, then Ctrl-D.\n", stderr);
        if (!file_read_descriptor(STDIN_FILENO, "the SQL", MAX_SQL_BYTES, sql, error))
            return false;
    }
    const char *text = buf_text(sql);
    if (strncmp(text, "\xFF\xFE", 2) == 0 || strncmp(text, "\xFE\xFF", 2) == 0)
        return error_set(error, "the SQL is in UTF-16; save it as UTF-8");
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0)
        buf_drop_front(sql, 3);
    return strspn(text, " \t\r\n") < sql->length ||
           error_set(error, "there is no SQL; give it as an argument, or on standard input");
}
