// Package child keeps a test or benchmark that is killed from leaving its servers behind.
package child
