tenant_column: org
tables:
  kinds: {shared: true}
  notes: {through: owner}
  cards: {through: owner}
  drafts: {visible_when: "id <> 5", hide: [secret]}
