schemas: [public]
tenant_column: tenant_id
tables:
  orgs: {tenant_column: id}
  regions: {shared: true}
  lines: {through: ticket_id}
  marks: {through: line_id}
  Odd Notes: {tenant_column: Org Id}
