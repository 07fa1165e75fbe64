depends_on: [totals-by-name, convert-currency]
