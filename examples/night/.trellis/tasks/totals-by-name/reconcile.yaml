depends_on: [show-cents, last-row]
