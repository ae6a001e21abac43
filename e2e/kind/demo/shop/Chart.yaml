apiVersion: v2
name: shop
description: The kind tour's chart. It has a hook, and a web server that crashes without a number for its port.
version: 1.0.0
