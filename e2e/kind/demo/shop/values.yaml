port: "8080"
greeting: Hello
