package kerneltest

import "regexp"

// NoVectorForm matches the reasons for which a kernel may be left to plain Go. docs/back-end.md lists them.
var NoVectorForm = regexp.MustCompile(`complex`)
