package static

import (
	"bytes"
	"slices"
	"strings"
)

// A mediaType is what an extension says of a file.
type mediaType struct {
	value []byte // of Content-Type
	// packed says that the format is compressed in itself, so it has no precompressed copies.
	packed bool
}

// builtinTypes are the same on every machine, which those of package mime are not.
var builtinTypes = func() map[string]*mediaType {
	const utf8 = "; charset=utf-8"
	types := map[string]*mediaType{}
	add := func(packed bool, extensionsOf map[string]string) {
		for value, extensions := range extensionsOf {
			for extension := range strings.FieldsSeq(extensions) {
				types[extension] = &mediaType{[]byte(value), packed}
			}
		}
	}
	add(false, map[string]string{
		"text/html" + utf8:       "html htm",
		"text/css" + utf8:        "css",
		"text/javascript" + utf8: "js mjs cjs",
		"text/plain" + utf8:      "txt text log",
		"text/markdown" + utf8:   "md markdown",
		"text/csv" + utf8:        "csv",
		"text/calendar" + utf8:   "ics",
		"text/vcard" + utf8:      "vcf",
		"text/vtt" + utf8:        "vtt",

		"application/json":              "json map",
		"application/ld+json":           "jsonld",
		"application/geo+json":          "geojson",
		"application/manifest+json":     "webmanifest",
		"application/xml":               "xml xsd",
		"application/xslt+xml":          "xsl xslt",
		"application/xhtml+xml":         "xhtml",
		"application/atom+xml":          "atom",
		"application/rss+xml":           "rss",
		"application/yaml":              "yaml yml",
		"application/toml":              "toml",
		"application/wasm":              "wasm",
		"application/pdf":               "pdf",
		"application/rtf":               "rtf",
		"application/postscript":        "ps eps",
		"application/msword":            "doc",
		"application/vnd.ms-excel":      "xls",
		"application/vnd.ms-powerpoint": "ppt",
		"application/vnd.ms-fontobject": "eot",
		"application/vnd.apple.mpegurl": "m3u8",
		"application/dash+xml":          "mpd",
		"application/octet-stream":      "bin",

		"font/ttf":          "ttf",
		"font/otf":          "otf",
		"image/svg+xml":     "svg",
		"image/x-icon":      "ico",
		"image/bmp":         "bmp",
		"image/tiff":        "tif tiff",
		"model/gltf+json":   "gltf",
		"model/gltf-binary": "glb",
	})
	add(true, map[string]string{
		"image/png":  "png",
		"image/apng": "apng",
		"image/jpeg": "jpg jpeg",
		"image/gif":  "gif",
		"image/webp": "webp",
		"image/avif": "avif",
		"image/heic": "heic",
		"image/jxl":  "jxl",
		"font/woff":  "woff",
		"font/woff2": "woff2",

		"audio/mpeg":        "mp3",
		"audio/mp4":         "m4a",
		"audio/aac":         "aac",
		"audio/ogg":         "ogg oga opus",
		"audio/flac":        "flac",
		"audio/wav":         "wav",
		"video/mp4":         "mp4 m4v",
		"video/iso.segment": "m4s",
		"video/mp2t":        "ts",
		"video/mpeg":        "mpg mpeg",
		"video/webm":        "webm",
		"video/ogg":         "ogv",
		"video/quicktime":   "mov",
		"video/matroska":    "mkv",
		"video/x-msvideo":   "avi",

		"application/zip":             "zip",
		"application/gzip":            "gz tgz",
		"application/zstd":            "zst",
		"application/x-bzip2":         "bz2",
		"application/x-xz":            "xz",
		"application/x-7z-compressed": "7z",
		"application/x-tar":           "tar", // x.tar.gz is a download of its own
		"application/java-archive":    "jar",
		"application/epub+zip":        "epub",

		"application/vnd.android.package-archive":                                   "apk",
		"application/vnd.oasis.opendocument.text":                                   "odt",
		"application/vnd.oasis.opendocument.spreadsheet":                            "ods",
		"application/vnd.oasis.opendocument.presentation":                           "odp",
		"application/vnd.openxmlformats-officedocument.wordprocessingml.document":   "docx",
		"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet":         "xlsx",
		"application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
	})
	return types
}()

// typeOf goes by a name's extension.
func (r *Root) typeOf(name []byte) (t *mediaType, known bool) {
	extension := appendExtension(make([]byte, 0, 32), name)
	if t = r.types[string(extension)]; t == nil && !r.OnlyTypes {
		t = builtinTypes[string(extension)]
	}
	if t == nil {
		return &r.defaultType, false
	}
	return t, true
}

// isAsset reports whether a name is that of an image, a font, a style sheet or JavaScript.
func isAsset(name []byte) bool {
	t := builtinTypes[string(appendExtension(nil, name))]
	return t != nil && slices.ContainsFunc([]string{"image/", "font/", "text/css", "text/javascript"},
		func(kind string) bool { return bytes.HasPrefix(t.value, []byte(kind)) })
}

// appendExtension appends it in lower case, with no dot.
func appendExtension(dst, name []byte) []byte {
	dot := bytes.LastIndexByte(name, '.')
	if dot < 0 || bytes.IndexByte(name[dot:], '/') >= 0 {
		return dst
	}
	for _, c := range name[dot+1:] {
		if isLetter(c) {
			c |= 0x20
		}
		dst = append(dst, c)
	}
	return dst
}
