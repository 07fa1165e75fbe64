quick: false
