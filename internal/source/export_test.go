package source

// UnpackWithin is Unpack with other limits.
var UnpackWithin = unpack
