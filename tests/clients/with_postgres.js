import { text } from "node:stream/consumers";
import postgres from "postgres";

const sql = postgres(process.argv[2], { max: 2 });
const print = (rows) => console.log(rows.command, rows.count, JSON.stringify(rows));

print(await sql`SELECT table_name, table_type FROM information_schema.tables
                WHERE table_schema = ${"public"} ORDER BY 1`);
(await Promise.all([1, 2, 3, 4].map((key) => sql`SELECT * FROM customers WHERE id = ${key}`)))
    .forEach(print);
print(await sql`SELECT id, tags FROM orders WHERE status = ANY (${["paid", "open"]}) ORDER BY id`);
await sql.begin(async (transaction) => {
    const products = [1, 900].map((id) => ({ tenant_id: 7, id, sku: "s", name: "n", price: 2 }));
    print(await transaction`INSERT INTO products ${transaction(products)}
                            ON CONFLICT (tenant_id, id) DO UPDATE SET price = excluded.price
                            RETURNING *`);
});
for await (const batch of sql`SELECT id FROM orders ORDER BY id`.cursor(12))
    console.log(JSON.stringify(batch));
console.log(await text(await sql`COPY (SELECT * FROM products ORDER BY id) TO STDOUT`.readable()));
await sql.end();
