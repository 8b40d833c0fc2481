schemas: [public, crm]
tenant_column: org
tables:
  boxes: {through: room}
  public_notes: {shared: true}
  secrets: {deny: true}
functions: [with_vat, if_one]
extensions: [citext, pg_trgm]
