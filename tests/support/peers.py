"""Roles that reach the shop's tables without rowfence, to hold its tests and `prove` against."""
from .dataset import SHOP
from .postgres import Database

VIEWS = ["order_totals", "customer_names", "ranked_orders", "country_revenue"]


def row_security_url(shop: Database) -> str:
    """A role that PostgreSQL's own row-level security limits to tenant 7."""
    role = f"secured_{shop.name}"
    policies = SHOP.own_rows | {f"events_{year}": SHOP.own_rows["events"] for year in (2025, 2026)}
    sql = [f"CREATE ROLE {role} LOGIN;", SHOP.tenant_defaults(),
           f"GRANT SELECT, INSERT, UPDATE, DELETE ON {','.join(policies)} TO {role};",
           f"GRANT SELECT ON countries, {','.join(VIEWS)} TO {role};",
           f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {role};"]
    sql += [f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;"
            f"CREATE POLICY own ON {table} TO {role} USING ({condition});"
            for table, condition in policies.items()]
    sql += [f"ALTER VIEW {view} SET (security_invoker);" for view in VIEWS]
    shop.execute("".join(sql), user="postgres")
    return shop.url(role)
