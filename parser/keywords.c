#include "parser/keywords.h"

#include <ctype.h>
#include <limits.h>
#include <stddef.h>

#include "common/words.h"

enum {
    NOT_A_KEYWORD = -1,
    KEYWORD_SIZE = 32
};

static const char added_in_16[] = "absent format indent json json_array json_arrayagg json_object "
                                  "json_objectagg keys scalar system_user";
static const char added_in_17[] =
    "conditional empty error json_exists json_query json_scalar json_serialize json_table "
    "json_value keep merge_action nested omit path plan quotes source string target unconditional";

static _Thread_local int server = INT_MAX;

void keywords_limit_to(int server_version)
{
    server = server_version;
}

static bool is_newer_than_server(const char *keyword)
{
    char lower[KEYWORD_SIZE] = "";
    for (size_t i = 0; keyword[i] && i < sizeof lower - 1; i++)
        lower[i] = (char)tolower((unsigned char)keyword[i]);
    return (server < 160000 && words_contain(added_in_16, lower)) ||
           (server < 170000 && words_contain(added_in_17, lower));
}

/* The linker's --wrap puts this between the library's scanner and its table of keywords. */
int find_any_keyword(const char *word, const void *table) __asm__("__real_ScanKeywordLookup");
int find_keyword(const char *word, const void *table) __asm__("__wrap_ScanKeywordLookup");

int find_keyword(const char *word, const void *table)
{
    int number = find_any_keyword(word, table);
    return number == NOT_A_KEYWORD || is_newer_than_server(word) ? NOT_A_KEYWORD : number;
}
