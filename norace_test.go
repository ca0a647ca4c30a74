//go:build !race

package sursa_test

const raceDetector = false
