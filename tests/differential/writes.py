"""Every form of write. Some overstep, which the private copy shows by failing or by its rows."""
from dataclasses import replace

from .marked import mark
from .model import (BAIT, CONSTANTS, LINES, TICKETS, UNTYPED, WRITABLE, Item, Scope, Shape, Table,
                    shape)
from .queries import Queries, columns_of

# The fuse is left alone, and a key is never changed to one that another tenant may have.
PAYLOAD = [pair for pair in shape(BAIT) if pair[0] != "fuse"]


class Writes(Queries):
    def target(self, scope: Scope, table: Table, may_be_only: bool = True) -> Item:
        name = self.pick(["", "", "public."]) + table.name
        if may_be_only and self.maybe(0.08):
            name = f"ONLY {name}"
        alias = table.name
        if table.name in self.unaliased or self.maybe(0.6):
            alias = self.alias()
            name += f" AS {alias}"
        self.unaliased.add(table.name)
        return Item(name, columns_of(alias, table.columns), table.columns, [(alias, table)])

    def assigned(self, scope: Scope, table: Table, name: str, role: str, bare: bool = True) -> str:
        """A value for a column. `bare` allows DEFAULT and literals without a type."""
        if name == table.tenant_column:
            return self.tenant(role, bare)
        if name in table.parents:
            return self.parent(table.parents[name], bare)
        if name == "id":
            return "DEFAULT" if bare and table.has_default_id else str(5000 + next(self.numbers))
        if bare and self.maybe(0.25):
            return self.pick(["DEFAULT", UNTYPED.get(role, "NULL")])
        value = self.value(scope, role)
        if role == "text":
            return f"left({value}, 9)"
        return f"coalesce({value}, {CONSTANTS[role]})" if role == "state" else value

    def tenant(self, role: str, bare: bool) -> str:
        if self.maybe(0.12):
            value = self.pick(["3", "9", "NULL::int", mark("I", "7"),
                               "(SELECT max(id) + 2 FROM orgs)"])
        elif bare and self.maybe(0.3):
            return self.pick(["'7'", "DEFAULT"])
        else:
            value = self.pick(["7", "7", "3 + 4", "(SELECT max(id) FROM public.orgs)"])
        return f"({value})::text" if role == "org" else value

    def parent(self, table: str, bare: bool) -> str:
        if self.maybe(0.15):
            return self.pick([self.literal("I"), "2", "3", "NULL" if bare else "NULL::int"])
        return self.pick(["1", "1", f"(SELECT max(id) FROM public.{table})"])

    def written_columns(self, table: Table, for_insert: bool) -> Shape:
        chosen = self.chance.sample(PAYLOAD, self.chance.randint(1, 3))
        for name, role in table.columns:
            is_required = name == "id" and not table.has_default_id or \
                name in table.parents and not table.tenant_column
            is_link = name == table.tenant_column or name in table.parents
            if for_insert and is_required or is_link and self.maybe(0.4 if for_insert else 0.15):
                chosen.append((name, role))
        self.chance.shuffle(chosen)
        return chosen

    def assignments(self, scope: Scope, table: Table) -> str:
        columns = self.written_columns(table, False)
        names = ", ".join(name for name, _ in columns)
        if self.maybe(0.1):
            values = (self.assigned(scope.nested(), table, *pair, False) for pair in columns)
            return f"({names}) = (SELECT {', '.join(values)}{self.where(scope.nested(), 0.2)})"
        values = [self.assigned(scope, table, *pair) for pair in columns]
        if self.maybe(0.1):
            return f"({names}) = ROW({', '.join(values)})"
        return ", ".join(f"{name} = {value}" for (name, _), value in zip(columns, values))

    def returning(self, scope: Scope, target: Item) -> str:
        def clause() -> str:
            alias = target.tables[0][0]
            inside = Scope(tuple(target.columns), (), tuple(target.tables), scope.ctes)
            values = ", ".join(self.value(inside, role) for role in self.roles())
            return " RETURNING " + self.pick([f"{alias}.*", alias, values, values])
        return self.optional(0.5, clause)

    def joined_where(self, scope: Scope, target: Item, keyword: str) -> str:
        """Only the target's columns are assigned from, since any of several rows may match it."""
        if not self.spend(0.4):
            return self.where(scope.seeing(target), 0.85)
        source = self.from_list(scope)
        both = scope.seeing(target, source)
        extra = self.optional(0.7, lambda: f" AND {self.condition(both)}")
        return mark("o", f" {keyword} {source.sql} WHERE {self.link(scope, target, source)}{extra}")

    def update(self, scope: Scope, table: Table) -> tuple[str, Item]:
        target = self.target(scope, table)
        own = Scope(tuple(target.columns), (), tuple(target.tables), scope.ctes)
        return (f"UPDATE {target.sql} SET {self.assignments(own, table)}"
                f"{self.joined_where(scope, target, 'FROM')}"), target

    def delete(self, scope: Scope, table: Table) -> tuple[str, Item]:
        target = self.target(scope, table)
        return f"DELETE FROM {target.sql}{self.joined_where(scope, target, 'USING')}", target

    def row(self, scope: Scope, table: Table, columns: Shape) -> str:
        return "(" + ", ".join(self.assigned(scope, table, *pair) for pair in columns) + ")"

    def insert_select(self, scope: Scope, table: Table, columns: Shape) -> str:
        """In a total order, since a sequence numbers the rows as they come."""
        def arm() -> str:
            source = self.from_list(scope)
            inside = scope.seeing(source)
            values = ", ".join(self.assigned(inside, table, *pair, False) for pair in columns)
            return f"SELECT {values} FROM {source.sql}{self.where(inside)}"
        sql = f"{arm()} UNION ALL {arm()}" if self.spend(0.15, 2) else arm()
        most = 1 if table.key and not table.has_default_id else 5
        return f"{sql}{self.total_order([role for _, role in columns])} LIMIT {most}"

    def insert(self, scope: Scope, table: Table) -> tuple[str, Item]:
        target = self.target(scope, table, may_be_only=False)
        if self.maybe(0.02):
            return f"INSERT INTO {target.sql} DEFAULT VALUES", target
        if table.key and self.maybe(0.3):
            return self.upsert(scope, table, target), target
        columns = self.written_columns(table, True)
        names = f" ({', '.join(name for name, _ in columns)})"
        if self.maybe(0.1):
            columns, names = table.columns[:self.pick([5, 99])], ""
        if self.maybe(0.5):
            rows = (self.row(scope, table, columns) for _ in range(self.chance.randint(1, 3)))
            source = "VALUES " + ", ".join(rows)
        else:
            source = self.insert_select(scope, table, columns)
        return f"INSERT INTO {target.sql}{names} {source}", target

    def upsert(self, scope: Scope, table: Table, target: Item) -> str:
        columns = [pair for pair in self.written_columns(table, True) if pair[0] != "id"]
        rows = ", ".join(f"({key}, {self.row(scope, table, columns)[1:]}"
                         for key in self.chance.sample([1, 4, 7, 6000], self.chance.randint(1, 2)))
        arbiter = self.pick([f"({', '.join(table.key)})", f"ON CONSTRAINT {table.name}_pkey"])
        both = Scope(tuple(target.columns + columns_of("excluded", table.columns)), (),
                     tuple(target.tables), scope.ctes)
        action = "NOTHING" if self.maybe(0.2) else \
            f"UPDATE SET {self.assignments(both, table)}{self.where(both, 0.5)}"
        return (f"INSERT INTO {target.sql} (id, {', '.join(name for name, _ in columns)}) "
                f"VALUES {rows} ON CONFLICT {arbiter} DO {action}")

    def merge(self, scope: Scope, table: Table) -> str:
        target = self.target(scope, table)
        source = self.item(scope)
        both, unmatched = scope.seeing(target, source), scope.seeing(source)
        both = replace(both, tables=tuple(target.tables))

        def when(kind: str, inside: Scope, action: str, is_last: bool) -> str:
            test = f" AND {self.condition(inside)}" if not is_last or self.maybe(0.4) else ""
            return mark("o", f" WHEN {kind}{test} THEN {action}")
        actions = [self.pick([f"UPDATE SET {self.assignments(both, table)}", "DELETE"])
                   for _ in range(self.chance.randint(0, 2))]
        clauses = [when("MATCHED", both, action, at == len(actions) - 1)
                   for at, action in enumerate(actions)]
        if not clauses or self.maybe(0.5):
            # Ids from a sequence would depend on the order in which the source's rows come.
            columns = self.written_columns(table, True)
            row = self.row(Scope() if table.has_default_id else unmatched, table, columns)
            clauses.append(when("NOT MATCHED", replace(unmatched, tables=()),
                                f"INSERT ({', '.join(name for name, _ in columns)}) VALUES {row}",
                                True))
        on = self.link(scope, target, source)
        on += self.optional(0.6, lambda: f" AND {self.condition(both)}")
        return f"MERGE INTO {target.sql} USING {source.sql} ON {on}{''.join(clauses)}"

    def change(self, scope: Scope, table: Table) -> tuple[str, Item]:
        form = self.pick([self.update, self.update, self.delete, self.insert, self.insert])
        return form(scope, table)

    def write_inside_with(self, table: Table) -> str:
        sql, target = self.change(Scope(), table)
        changed = Table("changed", table.columns, is_view=True)
        query = self.query(Scope(ctes=(changed,)), self.roles())
        return (f"WITH changed AS ({sql} RETURNING {target.tables[0][0]}.*) "
                f"SELECT * FROM ({query}) {self.alias()}")

    def parent_with_children(self) -> str:
        sql, target = self.insert(Scope(), TICKETS)
        value = self.assigned(Scope(), LINES, "n", "int", False)
        return (f"WITH made AS ({sql} RETURNING {target.tables[0][0]}.id) INSERT INTO lines "
                f"(ticket_id, n) SELECT id, {value} FROM made ORDER BY 1 RETURNING *")

    def copy_from(self, table: Table) -> tuple[str, str]:
        columns = self.written_columns(table, True)

        def field(name: str, role: str) -> str:
            if name == table.tenant_column or name in table.parents:
                return self.pick(["7" if name == table.tenant_column else "1"] * 8 + ["3"])
            if name == "id":
                return str(5000 + next(self.numbers))
            return UNTYPED.get(role, "1").strip("'")

        gap, options = self.pick([("\t", ""), (",", " (FORMAT csv)"), ("|", " DELIMITER '|'")])
        data = "".join(gap.join(field(*pair) for pair in columns) + "\n" for _ in range(2))
        where = self.optional(0.5 * (("n", "int") in columns), lambda: " WHERE n <> 2")
        names = ", ".join(name for name, _ in columns)
        return f"COPY {table.name} ({names}) FROM STDIN{options}{where}", data

    def through_cursor(self, table: Table) -> str:
        source = self.table_item(Scope(), table)
        inside = Scope().seeing(source)
        action = self.pick([f"UPDATE {table.name} SET n = {self.literal('I')}",
                            f"DELETE FROM {table.name}"])
        key = source.columns[[name for name, _ in table.columns].index("id")].sql
        return (f"DECLARE k CURSOR FOR SELECT {key} FROM {source.sql}{self.where(inside)}"
                f" ORDER BY 1 FOR UPDATE; FETCH k; {action} WHERE CURRENT OF k; CLOSE k")

    def write(self) -> tuple[str, str]:
        """The statement, and the data that a COPY reads."""
        table, scope, prefix = self.pick(WRITABLE), Scope(), ""
        roll = self.chance.random()
        if roll < 0.04:
            return self.copy_from(table)
        if roll < 0.07:
            return self.through_cursor(table), ""
        if roll < 0.10:
            return self.parent_with_children(), ""
        if roll < 0.20:
            return self.write_inside_with(table), ""
        if roll < 0.35:
            return self.merge(scope, table), ""
        if self.spend(0.12, 2):
            prefix, scope = self.with_clause(scope)
        sql, target = self.change(scope, table)
        return prefix + sql + self.returning(scope, target), ""
