// Package safety has only tests: those of the promises in docs/safety.md, made through the public API.
package safety
