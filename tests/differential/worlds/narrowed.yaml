schemas: [public]
tenant_column: tenant_id
tables:
  staff:
    visible_when: "is_open = claim('open')::bool"
    hide: [is_open, secret]
    mask: {name: "'B' || substr(name, 2)", pay: "id"}
  guests: {referenced_by: [staff.id]}
  notes: {through: staff_id, references: staff.id, mask: {name: "'B' || substr(name, 2)"}}
  logs:
    shared_when: "tenant_id IS NULL"
    # In the second world it fails on the rows of other tenants.
    visible_when: "(CASE WHEN tenant_id > 7 THEN code END)::int IS NULL AND id % 6 = 0"
  blobs: {through: staff_id}
  steps: {shared: true, visible_when: "id > 0"}
functions: [seed]
explain: {costs: true}
