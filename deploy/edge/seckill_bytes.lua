-- Reads nginx's variables and sets headers without making Lua strings.
--
-- LuaJIT looks every new string up in one large table, and must sweep it later. For texts that no two requests
-- share, such as a key or a token, that costs more than the rest of the edge. So this calls the C functions
-- behind `ngx.var` and `ngx.header`, as lua-resty-core has declared them.
local ffi, base = require "ffi", require "resty.core.base"
local C, find, this_request = ffi.C, string.find, base.get_request

local CHARS = ffi.typeof("const char *")
local found, size, name_in_lower_case = ffi.new("char *[1]"), ffi.new("size_t[1]"), ffi.new("char[64]")
local failure = base.get_errmsg_ptr()

local bytes = {}

-- Returns the address and the size of a variable's value. One that is not set has the size 0.
function bytes.of(name)
  local code = C.ngx_http_lua_ffi_var_get(this_request(), name, #name, name_in_lower_case, 0, found, size, failure)
  assert(code ~= base.FFI_ERROR, name)
  return found[0], code == base.FFI_OK and tonumber(size[0]) or 0
end

function bytes.add_header(name, name_size, value, value_size)
  local code = C.ngx_http_lua_ffi_set_resp_header(this_request(), name, name_size, 0, value, value_size, nil, 0, 0,
    failure)
  assert(code == base.FFI_OK, "a header could not be set")
end

-- Adds the header lines that start at this position, up to an empty one. Returns the position after that.
-- LuaJIT compiles this recursion into its caller, which it would not do with a loop.
function bytes.add_headers(text, at)
  local ending = find(text, "\r", at, true)
  if ending == at then return at + 2 end
  local name, name_size = ffi.cast(CHARS, text) + (at - 1), find(text, ":", at, true) - at
  bytes.add_header(name, name_size, name + name_size + 2, ending - at - name_size - 2)
  return bytes.add_headers(text, ending + 2)
end

return bytes
