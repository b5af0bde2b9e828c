// Package namespace runs a program again in new Linux namespaces, where it may use any
// address and can reach nothing outside.
package namespace
