# Each condition holds for whatever the generator writes, so a plain copy is still the right answer.
schemas: [public]
tenant_column: tenant_id
only_listed: true
tables:
  orgs:
    referenced_by: [accounts.tenant_id, parts.tenant_id]
    mask: {label: "substr(label, 7)", code: "substr(code, 7)"}
  regions: {shared_when: "tenant_id IS NULL", hide: [tenant_id]}
  accounts:
    visible_when: "big IS NULL OR big < claim('most')::bigint"
    hide: [secret]
    accept: [accounts_parent_id_fkey]
  parts: {}
  tickets:
    visible_when: "coalesce(code::int, 0) < claim('most')::int"
    mask: {fuse: "fuse - 1000"}
    accept: [tickets_account_id_fkey, tickets_tenant_id_part_id_fkey]
  lines: {through: ticket_id, hide: [secret], accept: [lines_ticket_id_fkey]}
  marks:
    through: line_id
    references: lines.id
    visible_when: "unit IS DISTINCT FROM 'secret'"
    accept: [marks_line_id_fkey]
  traces: {through: line_id, references: lines.id, write: false}
  logs: {shared_when: "id < 0", hide: [secret]}
  Odd Notes: {tenant_column: Org Id, visible_when: "left(code, 3) IS DISTINCT FROM 'CAN'"}
  plain_lines: {}
  parsed_lines: {}
  totals: {}
  ranks: {}
  outer_tickets: {}
  everything: {}
  guarded_parts: {}
