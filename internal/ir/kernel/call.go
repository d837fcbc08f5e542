package kernel

import "github.com/smelt/smelt/internal/support/abi"

// How a kernel is called is stated in package abi, of which emitted packages carry a copy.
type (
	Call  = abi.Call
	Fault = abi.Fault
	Func  = abi.Func
)
