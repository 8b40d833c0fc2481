import asyncio
import sys

import asyncpg


async def main():
    async with asyncpg.create_pool(sys.argv[1], min_size=2, max_size=2) as pool:
        # More tasks than connections, so that each is reset and used again.
        print(await asyncio.gather(*(
            pool.fetchrow("SELECT * FROM customers WHERE id = $1", key) for key in range(1, 9))))
        # An array of an enum and a row type make it read the catalogs.
        print(await pool.fetch("SELECT id, status FROM orders WHERE status = ANY ($1) ORDER BY id",
                               ["paid", "open"]))
        print(await pool.fetch("SELECT p FROM products p ORDER BY id"))
        async with pool.acquire() as connection, connection.transaction():
            statement = await connection.prepare("SELECT total FROM orders WHERE id = $1 LIMIT $2")
            print(statement.get_parameters(), statement.get_attributes())
            await connection.executemany("INSERT INTO orders (tenant_id, total) VALUES (7, $1)",
                                         [[1], [2]])
            print(await connection.copy_records_to_table("products", records=[(7, 900, "", "", 1)]))
            cursor = await connection.cursor("SELECT id FROM orders ORDER BY id")
            print(await cursor.forward(20), await cursor.fetch(50))
        print(await pool.execute("DELETE FROM products WHERE id > $1", 3))


asyncio.run(main())
