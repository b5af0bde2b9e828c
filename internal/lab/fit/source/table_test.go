package source

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/plateau/internal/lab/fit"
	"example.com/plateau/internal/lab/result"
)

func read(text string, options Options) (fit.Data, error) {
	return Read([]string{"-"}, strings.NewReader(text), options)
}

func TestReadsTablesAsPeopleSaveThem(t *testing.T) {
	want := []fit.Point{{X: 1, Y: 64.9}, {X: 1000, Y: 1652.4}}
	for name, text := range map[string]string{
		"plain":             "concurrency,throughput\n1,64.9\n1000,1652.4",
		"German Excel":      "\ufeffsep=;\r\nLasttest;;\r\n;;\r\nConcurrency;THROUGHPUT;\r\n1;64,9;\r\n1.000;1.652,4;\r\n;;\r\n",
		"French code page":  "Dur\xe9e;concurrency;throughput\n5;1;64,9\n5;1\xa0000;1\xa0652,4\n",
		"quoted groups":     "concurrency,throughput\r1,64.9\r\"1,000\",\"1,652.4\"\r",
		"quoted commas":     "concurrency,throughput\n1,\"64,9\"\n1000,\"1652,4\"\n",
		"UTF-16":            "\xff\xfe" + strings.Join(strings.Split("N\tX\n1\t64.9\n1E+03\t1.6524E3\n", ""), "\x00") + "\x00",
		"title of the same": "Concurrency, throughput\nmeasured 2030-01-01\n\nnote,Throughput (req/s),Users\n,64.9,1\nmax load,1652.4,1000\n",
		"units":             "users , throughput_rps\n(count),(1/s)\n1 , 64.9/s\n1'000 , 1652.4 /s\n",
		"total and note":    "concurrency,throughput\n1,64.9\n# 2,3\n1000,1652.4\nTotal,1717.3\nSource: run 7\n",
		"repeated header":   "concurrency,throughput\n0,0\n1,64.9\nconcurrency,throughput\n500,#N/A\n1000,1652.4\n",
		"Markdown":          "| concurrency | throughput |\n|---|--:|\n| 1 | 64.9 |\n| 1,000 | 1,652.4 |\n",
		"aligned":           "concurrency  throughput\n          1        64.9\n       1000      1652.4 \n",
		"k6":                "vus,http_reqs,http_reqs/s\n1,649,64.9/s\n1k,16524,1.6524k/s\n",
		"Locust":            "User Count,Requests/s\n1,64.9\n1 K,1.6524K req/s\n",
		"kept as text":      "threads,concurrency,throughput\n8,'1,'64.9\n8,=\"1000\",=\"1652.4\"\n",
	} {
		data, err := read(text, Options{})
		if diff := cmp.Diff(want, data.Scaling, cmpopts.EquateApprox(1e-12, 0)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestConvertsUnits(t *testing.T) {
	for text, want := range map[string]string{
		"vus,p(95)\n1,900us\n2,2ms\n3,1.5s\n":        "[{p(95) ms vus <nil> [{1 0.9} {2 2} {3 1500}]}]",
		"vus,p（95）\n１,\x1b[32m900µs\x1b[0m\n":        "[{p(95) ms vus <nil> [{1 0.9}]}]",
		"vus,p(90)\n1,59s\n2,1m3.5s\n":               "[{p(90) ms vus <nil> [{1 59000} {2 63500}]}]",
		"vus;p(99.9)\n1;0\n2;1,5 MS\n":               "[{p(99.9) ms vus <nil> [{1 0} {2 1.5}]}]",
		"n,latency (s)\n1,500 ms\n2,2\n":             "[{latency (s) ms n <nil> [{1 500} {2 2000}]}]",
		"n,rss\n1,900kB\n2,0.5Mi\n":                  "[{rss bytes n <nil> [{1 900000} {2 524288}]}]",
		"rate,95%,99th pct\n120/min,3,4\n1.5k,5,6\n": "[{95%  rate <nil> [{2 3} {1500 5}]} {99th pct  rate <nil> [{2 4} {1500 6}]}]",
	} {
		if data, err := read(text, Options{}); fmt.Sprint(data.Curves) != want {
			t.Errorf("%q: got %v, %v", text, data.Curves, err)
		}
	}
}

func TestSaysWhatItLeftOut(t *testing.T) {
	data, err := read("n,x\n1,2\n2,\n3,4\nAverage,3\n", Options{})
	want := []string{"Left out as a total or a note: line 5.", "A value is missing, so its point was left out: line 3."}
	if diff := cmp.Diff(want, data.Warnings); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestChoosesColumns(t *testing.T) {
	const text = "pods;rate;done;p99_ms;RSS (MB);temp\n2;100;1.250;5;30;40\n"
	for want, options := range map[string]Options{
		"[] [{p99_ms  rate <nil> [{100 5}]} {RSS (MB)  rate <nil> [{100 30}]}]":  {},
		"[{2 1250}] [{temp  pods <nil> [{2 40}]}]":                               {Concurrency: "Pods", Throughput: "done", Knees: []string{"temp"}, Decimal: ','},
		"[] [{done  rate <nil> [{100 1.25}]} {RSS (MB)  rate <nil> [{100 30}]}]": {Throughput: "done", Knees: []string{"rss"}, Decimal: '.'},
	} {
		if data, err := read(text, options); fmt.Sprint(data.Scaling, data.Curves) != want {
			t.Errorf("%+v: got %v %v, %v", options, data.Scaling, data.Curves, err)
		}
	}
}

func TestNamesTheCause(t *testing.T) {
	for text, message := range map[string]string{
		"n;x\n1;65\n2;1.652\n":                 `stdin:3: "1.652" in the column "x" is ambiguous: it could be 1.652 or 1652; say which with --decimal`,
		"n,x\n1,65\n2,\"1,652\"\n":             "it could be 1652 or 1.652",
		"n;x\n1;64.9\n2;99,5\n":                "has another decimal mark",
		"n,x\n1,64,9\n":                        "stdin:2: this row has 3 cells and the header 2; if its numbers have commas",
		"n,x\n1,5\n2O,6\n":                     `stdin:3: "2O" in the column "n" is not a number`,
		"n,x\n1,1.2m\n":                        "is not a number",
		"n,x\n1,1e999\n":                       "is not a number",
		"n,x\n1,-5\n":                          "is negative",
		"n,p99\n1,900 ms\n2,1.2 MB\n":          `"1.2 MB" in the column "p99" cannot be converted to ms`,
		"n,p99\n1,900\n2,1.2 s\n":              `stdin:2: "900" in the column "p99" has no unit`,
		"users,threads,x\n1,2,3\n":             `stdin:1: the columns "users" and "threads" could each be the one for --concurrency`,
		"a,b\n1,2\n":                           `no row names the columns concurrency and throughput; it has "a, b"`,
		"1,2\n3,4\n":                           "add a first line",
		"concurrency,throughput\n":             "stdin:1: there are no numbers under this header",
		" \n":                                  "the file is empty",
		"PK\x03\x04\x00":                       "save the sheet as CSV",
		"\x00\x00\x01":                         "binary data",
		`{"version": 2, "kind": "compare"}`:    "format version 2 is newer",
		strings.Repeat("a,", maxColumns) + "a": "at most 1,000 columns",
		strings.Repeat("1", maxTableSize+1):    "at most 16 MiB",
	} {
		if _, err := read(text, Options{}); !strings.Contains(fmt.Sprint(err), message) {
			t.Errorf("%.40q: got %v, want %q", text, err, message)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add("Title\nconcurrency;throughput;p99\n1;64,9;1\n2;1.000,5;2\n\"3\";7;3\n4;9;4\n5;9;9\n6;8;30\nTotal;1\n")
	f.Fuzz(func(t *testing.T, text string) {
		data, err := read(text, Options{})
		if err != nil {
			return
		}
		if r, err := fit.Run(data, nil); err == nil {
			if err := result.Encode(io.Discard, r); err != nil {
				t.Error(err)
			}
		}
	})
}
