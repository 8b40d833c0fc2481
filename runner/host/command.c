/*
 * Only code is brought in unasked: the program, and the file that an interpreter is told to run.
 * Any other argument is just text, so `cat /some/file` does not make that file visible.
 */
#include "runner/host/command.h"

#include <string.h>
#include <sys/stat.h>

#include "common/words.h"
#include "runner/host/tool.h"
#include "runner/host/view.h"
#include "runner/path.h"

struct interpreter {
    const char *name;
    const char *inline_flags; /* letters of the options that give code in place of a script */
    bool needs_file_flag;     /* its script follows -f or --file */
};

static const struct interpreter interpreters[] = {
    {"python", "cm", false}, {"pypy", "cm", false}, {"node", "ep", false},
    {"nodejs", "ep", false}, {"deno", "", false},   {"bun", "e", false},
    {"java", "", false},     {"sh", "cs", false},   {"bash", "cs", false},
    {"dash", "cs", false},   {"zsh", "cs", false},  {"perl", "eE", false},
    {"ruby", "e", false},    {"php", "r", false},   {"lua", "e", false},
    {"tclsh", "", false},    {"julia", "e", false}, {"Rscript", "e", false},
    {"psql", "", true},      {"pgbench", "", true}, {"awk", "", true},
    {"gawk", "", true},
};

/* A version may follow the name, as in python3.11. */
static const struct interpreter *find_interpreter(const char *word)
{
    const char *name = basename(word);
    for (size_t i = 0; i < COUNT_OF(interpreters); i++) {
        size_t length = strlen(interpreters[i].name);
        if (strncmp(name, interpreters[i].name, length) == 0 &&
            name[length + strspn(name + length, "0123456789.")] == '\0')
            return &interpreters[i];
    }
    return NULL;
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool add_script(struct plan *plan, const char *word, struct error *error)
{
    struct arena *arena = &plan->arena;
    const char *target = path_join(arena, plan->folder, word);
    const char *source = is_file(word) ? path_real(arena, word) : NULL;
    if (!source || view_covers(plan, target) || path_below(target, "/dev") ||
        path_below(source, "/etc") || path_below(source, "/proc") || path_below(source, "/sys"))
        return true;

    /* Whoever wrote the script may have left a link to a file of the host in its place. */
    const char *folder =
        path_real(arena, arena_printf(arena, "%.*s.", (int)(basename(word) - word), word));
    if (!view_shows(plan, source) && (!folder || !path_below(source, folder)))
        return error_set(error, "%s is a link that leaves its folder; if you mean %s, name that",
                         word, source);
    view_add(plan, BIND_READ, source, target);
    return true;
}

static bool add_flagged_scripts(struct plan *plan, const char *const *words, struct error *error)
{
    for (; *words; words++) {
        const char *word = *words;
        const char *script = NULL;
        bool ends_in_f = word[0] == '-' && word[1] != '-' && word[strlen(word) - 1] == 'f';
        if (strncmp(word, "--file=", strlen("--file=")) == 0)
            script = strchr(word, '=') + 1;
        else if (ends_in_f || strcmp(word, "--file") == 0)
            script = words[1];
        if (script && !add_script(plan, script, error))
            return false;
    }
    return true;
}

static bool add_class_path(struct plan *plan, const char *list, struct error *error)
{
    for (const char *item; (item = path_next(&plan->arena, &list));) {
        if (!add_script(plan, item, error))
            return false;
    }
    return true;
}

static bool gives_code_inline(const struct interpreter *interpreter, const char *option)
{
    enum {
        LONGEST_CLUSTER = 5 /* as in -euxc; a longer word is one option with its value */
    };
    if (option[1] == '-')
        return strncmp(option, "--eval", strlen("--eval")) == 0 || strcmp(option, "--print") == 0;
    const char *flags = interpreter->inline_flags;
    return !option[1] || strchr(flags, option[1]) ||
           (strlen(option) <= LONGEST_CLUSTER && strpbrk(option, flags));
}

/* `words` are the interpreter's arguments. Those after its script are the script's own. */
static bool add_scripts(struct plan *plan, const struct interpreter *interpreter,
                        const char *const *words, struct error *error)
{
    if (interpreter->needs_file_flag)
        return add_flagged_scripts(plan, words, error);
    for (const char *const *first = words; *words; words++) {
        const char *word = *words;
        bool may_be_value = words > first && words[-1][0] == '-' && !strpbrk(word, "./");
        if (words[1] && words_contain("-cp -classpath --class-path", word)) {
            if (!add_class_path(plan, *++words, error))
                return false;
        } else if (word[0] == '-') {
            if (gives_code_inline(interpreter, word))
                return true;
        } else if (is_file(word) || !(may_be_value || strcmp(word, "run") == 0)) {
            return add_script(plan, word, error);
        }
    }
    return true;
}

static bool sets_path(const struct runner_options *options)
{
    for (size_t i = 0; i < options->environment.count; i++) {
        if (strncmp(options->environment.items[i], "PATH=", strlen("PATH=")) == 0)
            return true;
    }
    return false;
}

static bool add_program(struct plan *plan, struct error *error)
{
    const char *word = plan->arguments.items[0];
    if (!strchr(word, '/')) {
        if (!sets_path(plan->request->options))
            tool_add_by_name(plan, word);
        return true;
    }
    const char *here = path_real(&plan->arena, ".");
    const char *path = path_join(&plan->arena, here ? here : "/", word);
    if (!is_file(path) || !(find_interpreter(word) || view_shows(plan, path)))
        return add_script(plan, word, error);
    plan->arguments.items[0] = path;
    tool_add(plan, path);
    return true;
}

bool command_plan(struct plan *plan, struct error *error)
{
    const char *const *words = plan->request->command;
    for (size_t i = 0; words[i]; i++)
        LIST_ADD(&plan->arena, plan->arguments, words[i]);
    LIST_ADD(&plan->arena, plan->arguments, NULL);
    if (!add_program(plan, error))
        return false;

    for (size_t i = 0; words[i]; i++) {
        const struct interpreter *interpreter = find_interpreter(words[i]);
        if (interpreter)
            return add_scripts(plan, interpreter, words + i + 1, error);
        if (!words_contain("env timeout nice nohup stdbuf time", basename(words[0])))
            break;
    }
    return true;
}
