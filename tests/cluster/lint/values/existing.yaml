existingPasswords: passwords
pools:
  review: {roles: [critic]}
