//go:build linux

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"example.com/plateau/internal/testkit/apptest"
)

// script is origin.serve in PHP. A request that is damaged gets a reply with no id, which
// its client takes for wrong.
const script = `<?php
function body($id, $size) {
	return $size ? file_get_contents("noise", false, null, ($id * %d + $size) %% %d, $size) : "";
}
$id = (int) basename($_SERVER["REQUEST_URI"]);
$act = $_SERVER["HTTP_SOAK_ACT"];
if ($_SERVER["REQUEST_METHOD"] == "POST") file_put_contents("posts", "$id\n", FILE_APPEND);
if ($act != %q) {
	$got = file_get_contents("php://input");
	$sent = body($id, (int) $_SERVER["HTTP_SOAK_SIZE"]);
	if ($got !== $sent) exit(sprintf("got %%d of %%d bytes", strlen($got), strlen($sent)));
} else {
	http_response_code(413);
}

$reply = body($id, (int) $_SERVER["HTTP_SOAK_REPLY_SIZE"]);
header("Soak-Id: $id");
header("Soak-Sum: " . $_SERVER["HTTP_SOAK_REPLY_SUM"]);
if ($id %% 2 == 0) header("Content-Length: " . strlen($reply));
$half = intdiv(strlen($reply), 2);
if (in_array($act, [%q, %q, %q])) {
	echo substr($reply, 0, $half);
	$reply = substr($reply, $half);
	flush();
}
if (in_array($act, [%q, %q])) exec("kill -9 " . getmypid());
if (in_array($act, [%q, %q])) usleep(%d);
echo $reply;
`

func (w *world) startPHP() {
	w.php = apptest.PHP(w.t, apptest.Pool{Workers: 8, Files: map[string]string{
		"index.php": fmt.Sprintf(script, stride, maxBody, refuse, stream, cut, stall, cut, drop, stall, hang, (timeout * 3 / 2).Microseconds()),
		"noise":     string(noise()),
		"posts":     "",
	}})
}

// checkPHPPosts finds a POST that ran twice.
func (w *world) checkPHPPosts() {
	posts, err := os.ReadFile(filepath.Join(w.php.Dir, "posts"))
	check(w.t, err)
	for text := range strings.FieldsSeq(string(posts)) {
		id, err := strconv.ParseUint(text, 10, 64)
		check(w.t, err)
		w.once("POST delivered", id)
	}
}
