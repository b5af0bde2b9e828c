//go:build !linux || !(amd64 || arm64) || portable

package rawfile

import "os"

// A File is open for reading.
type File struct {
	// Cached says that the file's bytes are in memory, so that calls will not wait.
	Cached bool
	file   *os.File
}

// Stat describes the file at a path that ends in a NUL, following links.
func Stat(path []byte, _ bool) (Info, error) {
	beginBlocking()
	defer endBlocking()
	return statPath(string(path[:len(path)-1]))
}

// Open opens the file at a path that ends in a NUL, following links.
func Open(path []byte, _ bool) (File, error) {
	beginBlocking()
	defer endBlocking()
	file, err := os.OpenFile(string(path[:len(path)-1]), openFlags, 0)
	return File{file: file}, err
}

// OpenBeneath opens a name inside folder, and follows no link in the name.
func OpenBeneath(folder, name string) (File, error) {
	beginBlocking()
	defer endBlocking()
	file, err := walk(folder, name)
	return File{file: file}, err
}

// Fd returns the descriptor.
func (f *File) Fd() uintptr { return f.file.Fd() }

// Stat describes the file.
func (f *File) Stat() (Info, error) {
	beginBlocking()
	defer endBlocking()
	return statFile(f.file)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	beginBlocking()
	defer endBlocking()
	return f.file.ReadAt(p, offset)
}

// Local reports whether the file system answers from memory what it was asked a moment ago.
func (*File) Local() bool { return false }

// Close closes the file.
func (f *File) Close() { f.file.Close() }
