apiVersion: v2
name: shop
description: The tour's chart. Its container needs a number for its port, and crashes without one.
version: 1.0.0
