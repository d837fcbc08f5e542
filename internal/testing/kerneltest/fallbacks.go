package kerneltest

import "regexp"

// NoVectorForm matches the reasons for which a kernel may be left to plain Go. docs/back-end.md lists them.
var NoVectorForm = regexp.MustCompile(`complex|float[84]|(div|rem) of uint64|rem of float|pow of u?int|(exp|expm1|log|log1p|tanh|erf|sin|cos|atan2|pow) of float64`)
