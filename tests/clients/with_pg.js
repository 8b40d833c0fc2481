import pg from "pg";

const pool = new pg.Pool({ connectionString: process.argv[2], max: 2, statement_timeout: 20000 });
const print = ({ command, rowCount, rows }) => console.log(command, rowCount, JSON.stringify(rows));

print(await pool.query(`SELECT table_name, column_name, data_type FROM information_schema.columns
                        WHERE table_schema = $1 ORDER BY 1, ordinal_position`, ["public"]));
const byKey = { name: "by-key", text: "SELECT * FROM customers WHERE id = $1" };
(await Promise.all([1, 2, 3, 4].map((key) => pool.query(byKey, [key])))).forEach(print);
(await pool.query("SELECT count(*) FROM orders; SELECT count(*) FROM order_items")).forEach(print);

const client = await pool.connect();
await client.query("BEGIN");
print(await client.query("INSERT INTO orders (tenant_id, tags, meta) VALUES (7, $1, $2) RETURNING *",
                         [["a", "b"], { by: "node" }]));
await client.query("SAVEPOINT before");
await client.query("SELECT * FROM api_keys").catch((error) => console.log(error.code));
await client.query("ROLLBACK TO before");
print(await client.query("DELETE FROM item_notes WHERE id = ANY ($1)", [[1, 2, 3]]));
await client.query("COMMIT");
client.release();
await pool.end();
