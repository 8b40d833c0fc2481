import java.net.URI;
import java.sql.*;
import java.util.*;

class WithJdbc {
    static void print(ResultSet rows) throws SQLException {
        var lines = new ArrayList<String>();
        while (rows.next()) {
            var line = new StringJoiner("|");
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++)
                line.add(rows.getString(i));
            lines.add(line.toString());
        }
        lines.stream().sorted().forEach(System.out::println);
        System.out.println(lines.size() + " rows");
    }

    static void describe(DatabaseMetaData meta) throws SQLException {
        print(meta.getSchemas());
        print(meta.getTables(null, "public", "%", null));
        print(meta.getColumns(null, "public", "%", "%"));
        print(meta.getPrimaryKeys(null, "public", "products"));
        print(meta.getImportedKeys(null, "public", "orders"));
        print(meta.getExportedKeys(null, "public", "tenants"));
        print(meta.getBestRowIdentifier(null, "public", "orders", 0, true));
        print(meta.getTablePrivileges(null, "public", "orders"));
        print(meta.getFunctions(null, "public", "%"));
        print(meta.getProcedures(null, "public", "%"));
        print(meta.getUDTs(null, "public", "%", null));
        // The rest of an index's row is its size.
        for (var rows = meta.getIndexInfo(null, "public", "orders", false, true); rows.next();)
            System.out.println(rows.getString("INDEX_NAME") + rows.getString("COLUMN_NAME"));
        System.out.println(meta.getTypeInfo().next() + " " + meta.getMaxColumnsInIndex() + " "
                           + meta.getMaxTableNameLength() + " " + meta.getSQLKeywords());
    }

    static void query(Connection connection) throws SQLException {
        var byKey = connection.prepareStatement("SELECT * FROM customers WHERE id = ?");
        for (int key = 1; key < 9; key++) { // often enough to be prepared
            byKey.setInt(1, key);
            print(byKey.executeQuery());
        }
        var rows = connection.createStatement().executeQuery("SELECT * FROM orders ORDER BY id");
        var columns = rows.getMetaData();
        for (int i = 1; i <= columns.getColumnCount(); i++)
            System.out.println(columns.getTableName(i) + columns.getColumnTypeName(i)
                               + columns.isNullable(i) + columns.isAutoIncrement(i));
        rows.next();
        System.out.println(Arrays.toString((Object[])rows.getArray("tags").getArray()));
    }

    static void write(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        var insert = connection.prepareStatement(
            "INSERT INTO orders (tenant_id, total) VALUES (7, ?)", Statement.RETURN_GENERATED_KEYS);
        for (int total = 1; total < 4; total++) {
            insert.setInt(1, total);
            insert.addBatch();
        }
        System.out.println(Arrays.toString(insert.executeBatch()));
        print(insert.getGeneratedKeys());
        var row = connection.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE)
                      .executeQuery("SELECT id, name FROM customers WHERE id = 4");
        row.next();
        row.updateString("name", "renamed");
        row.updateRow();
        var batches = connection.createStatement();
        batches.setFetchSize(5);
        print(batches.executeQuery("SELECT id, name FROM customers"));
        connection.commit();
    }

    public static void main(String[] arguments) throws SQLException {
        var url = URI.create(arguments[0]);
        var login = (url.getUserInfo() + ":").split(":", -1);
        try (var connection = DriverManager.getConnection(
                 "jdbc:postgresql://" + url.getHost() + ":" + url.getPort() + url.getPath(),
                 login[0], login[1])) {
            describe(connection.getMetaData());
            query(connection);
            write(connection);
            System.out.println(connection.isValid(0));
        }
    }
}
