#include "loader/trees.h"

#include <string.h>

static void keep_tree(void *tree, const PGresult *notice)
{
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = PQresultErrorField(notice, PG_DIAG_MESSAGE_DETAIL);
    if (tree && message && detail && strcmp(message, "parse tree:") == 0) {
        buf_truncate(tree, 0);
        buf_add_text(tree, detail);
    }
}

PGconn *trees_connect(const char *upstream, const char *search_path, struct error *error)
{
    PGconn *connection = database_connect(upstream, error);
    if (!connection)
        return NULL;
    AUTO_RESULT PGresult *result = PQexecParams(
        connection,
        "SELECT set_config('search_path', $1, false), set_config('debug_pretty_print', 'off', "
        "false), set_config('client_min_messages', 'log', false), set_config('debug_print_parse', "
        "'on', false)",
        1, NULL, &search_path, NULL, NULL, 0);
    if (PQresultStatus(result) != PGRES_TUPLES_OK) {
        error_set(error, "cannot ask the server for its trees: %s", PQerrorMessage(connection));
        database_close_at(&connection);
    }
    return connection;
}

PGresult *trees_parse(PGconn *connection, const char *sql, const Oid *types, size_t type_count,
                      struct buf *tree)
{
    buf_truncate(tree, 0);
    PQsetNoticeReceiver(connection, keep_tree, tree);
    PGresult *result = PQprepare(connection, "", sql, (int)type_count, types);
    PQsetNoticeReceiver(connection, keep_tree, NULL);
    return result;
}
