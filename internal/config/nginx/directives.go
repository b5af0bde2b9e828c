package nginx

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// An arity is the number of arguments that a directive takes.
type arity struct{ least, most int }

const many = math.MaxInt

// translated has the directives that some part of the importer reads.
var translated = byName(map[arity]string{
	{0, 0}: `server types break internal`,
	{1, 1}: `upstream absolute_redirect alias allow auth_basic auth_basic_user_file auth_request client_body_timeout client_header_timeout
		client_max_body_size default_type deny fastcgi_index fastcgi_pass fastcgi_split_path_info grpc_pass gzip gzip_comp_level
		gzip_min_length gzip_static brotli_static http2 http3 limit_req_dry_run limit_req_status limit_conn_dry_run limit_conn_status mirror mirror_request_body port_in_redirect
		proxy_pass proxy_pass_request_headers proxy_pass_request_body real_ip_header real_ip_recursive root satisfy send_timeout
		server_name_in_redirect set_real_ip_from ssl ssl_certificate ssl_certificate_key ssl_ciphers ssl_client_certificate
		ssl_ecdh_curve ssl_verify_client ssl_trusted_certificate worker_shutdown_timeout charset proxy_method add_header_inherit
		etag ssl_reject_handshake underscores_in_headers`,
	{1, 2}: `location expires keepalive_timeout return geo proxy_redirect proxy_cookie_domain proxy_cookie_path disable_symlinks`,
	{2, 2}: `map split_clients set auth_request_set proxy_set_header grpc_set_header large_client_header_buffers limit_conn limit_conn_zone`,
	{2, 3}: `add_header rewrite fastcgi_param`,
	{1, many}: `if listen server_name index limit_except limit_req resolver access_log ssl_protocols gzip_types valid_referers
		proxy_cookie_flags charset_types more_set_headers more_clear_headers`,
	{2, many}: `try_files error_page log_format limit_req_zone`,
}, map[arity]string{
	{1, 1}: `buffering request_buffering connect_timeout read_timeout send_timeout hide_header pass_header intercept_errors
		next_upstream_tries cache cache_key ssl_certificate ssl_certificate_key ssl_name ssl_verify ssl_trusted_certificate cache_background_update`,
	{1, many}: `next_upstream ignore_headers cache_path cache_valid cache_use_stale cache_bypass no_cache`,
})

// modules are the prefixes of the directives that pass requests on. They have most of their settings in common.
var modules = []string{"proxy", "fastcgi", "grpc"}

func byName(own, ofEachModule map[arity]string) map[string]arity {
	all := map[string]arity{}
	for a, names := range own {
		for name := range strings.FieldsSeq(names) {
			all[name] = a
		}
	}
	for a, names := range ofEachModule {
		for name := range strings.FieldsSeq(names) {
			for _, module := range modules {
				all[module+"_"+name] = a
			}
		}
	}
	return all
}

// homes has the blocks that some directives must stand in.
var homes = map[string]string{
	"server": "http", "upstream": "http", "map": "http", "geo": "http", "split_clients": "http",
	"listen": "server", "server_name": "server", "location": "server location", "if": "server location", "try_files": "server location",
	"set": "server location if", "rewrite": "server location if", "return": "server location if", "break": "server location if",
	"proxy_pass": "location if limit_except", "fastcgi_pass": "location if", "grpc_pass": "location if",
	"alias": "location", "internal": "location", "limit_except": "location",
}

// opensBlock matches the translated directives that have braces.
var opensBlock = regexp.MustCompile(`^(?:server|upstream|map|geo|split_clients|types|location|if|limit_except)$`)

func anyOf(patterns string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join(strings.Fields(patterns), "|") + `)$`)
}

// unneeded matches the directives that tune nginx itself, or change nothing that a client or a server relies on.
var unneeded = anyOf(`
	user pid daemon master_process env events load_module pcre_jit thread_pool timer_resolution lock_file working_directory
	worker_\w+ debug_points ssl_engine error_log log_not_found log_subrequest rewrite_log uninitialized_variable_warn open_log_file_cache
	sendfile\w* tcp_nodelay tcp_nopush aio\w* directio\w* read_ahead output_buffers postpone_output send_lowat open_file_cache\w*
	\w+_hash_(?:max|bucket)_size \w+_pool_size \w+_temp_path client_body_(?:buffer_size|in_single_buffer|in_file_only) client_header_buffer_size
	keepalive_(?:requests|time|disable|min_timeout) lingering_\w+ reset_timedout_connection resolver_timeout server_tokens msie_\w+
	chunked_transfer_encoding ignore_invalid_headers merge_slashes
	subrequest_output_buffer_size charset_map
	gzip_(?:vary|proxied|disable|buffers|http_version|window|hash) gunzip_buffers brotli_\w+ zstd_\w+ http2_\w+ http3_\w+ quic_\w+ spdy_\w+
	ssl_(?:session_\w+|prefer_server_ciphers|dhparam|stapling_\w+|buffer_size|early_data|dyn_rec\w+|certificate_cache)
	limit_(?:req|conn)_log_level limit_rate_after autoindex_\w+ ssi_\w+ sub_filter_\w+
	lua_(?:package_c?path|shared_dict|code_cache) uwsgi_(?:param|\w*buffer\w*|\w+_timeout) scgi_param geoip_(?:country|city|org)
	proxy_http_version fastcgi_keep_conn
	(?:proxy|fastcgi|grpc)_(?:buffers?(?:_size)?|busy_buffers_size|(?:max_)?temp_file_(?:write_)?size|socket_keepalive|send_lowat)
	(?:proxy|fastcgi|grpc)_(?:ssl_(?:server_name|session_reuse|verify_depth|protocols|ciphers))
	(?:proxy|fastcgi)_cache_(?:lock\w*|revalidate|convert_head|max_range_offset)`)

// onlyTunes matches the directives whose loss a client can see, but that change no answer.
var onlyTunes = anyOf(`brotli zstd ssl_stapling ssl_verify_depth \w+_next_upstream_timeout`)

// restatesDefault matches a directive with its arguments.
var restatesDefault = regexp.MustCompile(`^(?:\w*limit_rate 0|auth_delay 0s?|\w+_cache_min_uses 1|\w+_cache_methods(?: GET| HEAD)+|source_charset (?i:utf-8))$`)

// changesNothing reports whether a directive only asks for what Plateau does anyway.
func changesNothing(d *directive) bool {
	if slices.Equal(d.Args, []string{"off"}) {
		return d.Name != "stub_status" && d.Name != "if_modified_since"
	}
	return restatesDefault.MatchString(d.String())
}

// missing says what Plateau lacks, for the directives that it is often asked for.
var missing = []struct {
	names  *regexp.Regexp
	reason string
}{
	{anyOf(`ssi`), "Plateau has no server-side includes"},
	{anyOf(`slice`), "Plateau caches whole responses, not slices"},
	{anyOf(`\w+_by_lua\w* js_\w+ perl\w*`), "Plateau runs no scripts"},
	{anyOf(`subs?_filter add_(?:before|after)_body xslt\w+ image_filter\w*`), "Plateau does not change bodies"},
	{anyOf(`autoindex fancyindex`), "Plateau lists no folders"},
	{anyOf(`stream mail`), "Plateau speaks only HTTP"},
	{anyOf(`stub_status`), "Plateau has its status on the admin listener"},
	{anyOf(`(?:uwsgi|scgi|memcached)_pass`), "Plateau speaks HTTP, gRPC and FastCGI to servers"},
	{anyOf(`brotli zstd`), "the route compresses only as gzip's settings say; see compress.encodings"},
	{anyOf(`\w+_cache_min_uses`), "Plateau stores a response the first time"},
	{anyOf(`\w+_cache_methods`), "Plateau caches only GET and HEAD"},
	{anyOf(`auth_delay`), "Plateau delays no refusal; give the route a rate limit"},
	{anyOf(`limit_rate \w+_limit_rate`), "Plateau does not limit bandwidth"},
	{anyOf(`ssl_crl ssl_ocsp`), "Plateau does not check whether certificates are revoked"},
}

func whyMissing(name string) string {
	for _, m := range missing {
		if m.names.MatchString(name) {
			return m.reason
		}
	}
	return "Plateau has no counterpart"
}

var (
	// answers matches the directives that make a location's responses.
	answers = anyOf(`\w+_pass content_by_lua\w* js_content perl stub_status empty_gif echo\w* passenger_enabled vhost_traffic_status_display`)
	// mayProtect matches the directives, of any module, that could be keeping clients out.
	mayProtect = regexp.MustCompile(`auth|access|allow|deny|secur|waf|acl|jwt|oidc|saml|ldap|sso|token|guard|protect|block_|ban|captcha|` +
		`verify|naxsi|shib|crowdsec|testcookie|^Sec|Rule$|rewrite_by_lua|^ssl_(?:crl|ocsp)$|clear_input|set_input|` +
		`(?:black|white|deny|block)list|(?:geo|ip)_?block|check|valid|sign|hmac|login|passw|permit|policy|restrict|require|(?:^|_)(?:bots?|ip|ipset|cas|pam|crl)(?:_|$)`)
	// onlySoundsSo matches those of them that refuse nobody by themselves.
	onlySoundsSo = anyOf(`lua_\w+ js_fetch_\w+ health_check check_status \w+_cache_\w+ auth_delay`)
)
