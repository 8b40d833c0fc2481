tenant: o'ñ\x

rows:
  people: &own org = 'o''ñ\x'
  crm.people: *own
  badges: *own
  shelves: *own
  boxes: (room, number) IN (SELECT room, number FROM shelves WHERE org = 'o''ñ\x')
  notes: *own
  secrets: *own
  tasks: *own
  bookings: *own

defaults:
  people: org
  crm.people: org
  badges: org
  shelves: org
  notes: org
  tasks: org
  bookings: org
