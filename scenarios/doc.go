// Package scenarios has no code. Its tests use the client as a program would,
// under faults, and check what the server ends up holding.
package scenarios
