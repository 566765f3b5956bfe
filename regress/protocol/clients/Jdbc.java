import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Prints what the JDBC driver gets from the server at JDBC_URL. */
public class Jdbc {
  static void print(String title, ResultSet rows, String... columns) throws SQLException {
    System.out.println("== " + title);
    while (rows.next()) {
      var values = new ArrayList<String>();
      for (int i = 1; columns.length == 0 && i <= rows.getMetaData().getColumnCount(); i++) {
        Object value = rows.getObject(i);
        values.add(value instanceof byte[] bytes ? Arrays.toString(bytes) : String.valueOf(value instanceof Array array ? List.of(Arrays.toString((Object[]) array.getArray())) : value));
      }
      for (String column : columns) values.add(rows.getString(column));
      System.out.println(values);
    }
  }

  static void queries(Connection conn) throws SQLException {
    var statement = conn.prepareStatement("SELECT * FROM shop.orders WHERE id = ANY (?) AND coalesce(total, 0) < ? AND coalesce(placed, ?) > ? ORDER BY id");
    // From the fifth run on, the driver prepares on the server and asks for binary results.
    for (int run = 0; run < 7; run++) {
      statement.setArray(1, conn.createArrayOf("int8", new Long[] {1L, 2L}));
      statement.setBigDecimal(2, new BigDecimal("99.5"));
      statement.setObject(3, OffsetDateTime.parse("2030-01-01T00:00Z"));
      statement.setObject(4, LocalDate.parse("2020-01-01"));
      print("parameters", statement.executeQuery());
    }
    var columns = statement.getMetaData();
    for (int i = 2; i <= columns.getColumnCount(); i++) {
      System.out.println(List.of(columns.getColumnLabel(i), columns.getColumnTypeName(i), columns.getColumnType(i), columns.getPrecision(i)));
    }

    conn.setAutoCommit(false);
    var insert = conn.prepareStatement("INSERT INTO notes (id, author) VALUES (?, ?)");
    for (int id = 0; id < 7; id++) {
      insert.setInt(1, id);
      insert.setString(2, "author " + id);
      insert.addBatch();
    }
    System.out.println(Arrays.toString(insert.executeBatch()));
    var paged = conn.createStatement();
    paged.setFetchSize(2);
    print("pages", paged.executeQuery("SELECT * FROM notes ORDER BY id"));
    conn.rollback();
    conn.setAutoCommit(true);

    var failing = conn.createStatement();
    failing.setQueryTimeout(1);
    for (String sql : List.of("SELECT 1 / (id - 1) FROM shop.orders", System.getenv("ENDLESS"))) {
      try {
        print("no error", failing.executeQuery(sql));
      } catch (SQLException error) {
        System.out.println(error.getSQLState());
      }
    }
  }

  static void metadata(Connection conn) throws SQLException {
    var meta = conn.getMetaData();
    System.out.println(List.of(conn.getSchema(), conn.getCatalog(), conn.getTransactionIsolation(), conn.isValid(5), meta.getMaxColumnNameLength(),
        meta.getMaxColumnsInIndex(), meta.getDefaultTransactionIsolation(), meta.getSQLKeywords().contains("ilike")));
    print("schemas", meta.getSchemas(null, "%h%"));
    System.out.println(meta.getCatalogs().next());
    for (String schema : List.of("public", "shop")) print("tables", meta.getTables(null, schema, "%", new String[] {"TABLE", "VIEW", "INDEX"}));
    for (String[] name : new String[][] {{"shop", "orders"}, {"public", "Order Lines"}, {"public", "notes"}, {"shop", "totals"}}) {
      print("columns", meta.getColumns(null, name[0], name[1], "%"));
      print("key", meta.getPrimaryKeys(null, name[0], name[1]));
      print("indexes", meta.getIndexInfo(null, name[0], name[1], false, true), "INDEX_NAME", "NON_UNIQUE", "ORDINAL_POSITION", "COLUMN_NAME", "ASC_OR_DESC");
      print("identifier", meta.getBestRowIdentifier(null, name[0], name[1], DatabaseMetaData.bestRowSession, false));
      print("imported", meta.getImportedKeys(null, name[0], name[1]));
      print("exported", meta.getExportedKeys(null, name[0], name[1]));
      print("privileges", meta.getTablePrivileges(null, name[0], name[1]));
      print("column privileges", meta.getColumnPrivileges(null, name[0], name[1], "id"));
    }
    print("functions", meta.getFunctions(null, "shop", "%"));
    print("procedures", meta.getProcedures(null, "shop", "%"));
    print("types", meta.getUDTs(null, "shop", "%", new int[] {Types.DISTINCT}));
    for (var types = meta.getTypeInfo(); types.next(); ) {
      if (List.of("int8", "numeric", "_text").contains(types.getString("TYPE_NAME"))) System.out.println(types.getString("TYPE_NAME") + " " + types.getInt("DATA_TYPE"));
    }
  }

  public static void main(String[] args) throws SQLException {
    try (var conn = DriverManager.getConnection(System.getenv("JDBC_URL"))) {
      queries(conn);
      metadata(conn);
    }
  }
}
