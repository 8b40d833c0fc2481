tenant: 7

rows:
  people: org_id = 7
  pets: person_id IN (SELECT id FROM people WHERE org_id = 7)

defaults:
  people: org_id
