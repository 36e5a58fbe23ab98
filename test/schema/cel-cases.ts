// Rules with values. No verdict is written here: the real server gives it.
const text = { type: "string", maxLength: 80 };
const int = { type: "integer" };
const number = { type: "number" };
const intOrString = { "x-kubernetes-int-or-string": true, maxLength: 20 };
const formatted = (format) => ({ ...text, format });
const list = (items, type = "atomic") => ({ type: "array", maxItems: 20, items, "x-kubernetes-list-type": type });
const map = (values) => ({ type: "object", maxProperties: 10, additionalProperties: values });
const object = (properties, more = {}) => ({ type: "object", properties, ...more });
/** Two fields never have one type, but two items of a list do. */
const pair = (schema) => ({ ...list(schema), maxItems: 2 });
const keyed = (key) => ({
  ...list(object({ [key]: text, n: int }, { required: [key] }), "map"),
  "x-kubernetes-list-map-keys": [key],
});
const lines = (source) => source.trim().split(/\s*\n\s*/);
const words = (source) => source.trim().split(/\s+/);

/** Every rule on every value. */
const group = (schema, values, rules) => ({
  schema,
  values,
  rules: (typeof rules === "string" ? lines(rules) : rules).map((rule) => (rule.rule ? rule : { rule })),
});
/** Each expression's text is compared, as the message of a rule that fails. Where it errs, both say "erred". */
const shown = (schema, values, expressions) =>
  group(
    schema,
    values,
    lines(expressions).map((it) => ({ rule: "false", message: "erred", messageExpression: `'%s.'.format([${it}])` })),
  );

export const onCreate = [
  shown(
    text,
    ["", "a,b,,c", " Héllo 😀 wörld\u00a0", "aaa"],
    String.raw`
    self.size()
    self.charAt(3)
    self.indexOf('w')
    self.indexOf('a', 3)
    self.indexOf('', 2)
    self.lastIndexOf('a')
    self.lastIndexOf('l', 3)
    self.lowerAscii() + self.upperAscii()
    self.replace('a', '$&')
    self.replace('', '-', 2)
    self.replace('a', 'b', 0)
    self.split(',').map(it, it.size())
    self.split(',', 2)[1]
    self.split('', 3).size()
    self.split(',', 0).size()
    self.substring(2)
    self.substring(1, 8)
    self.trim().size()
    strings.quote(self + '\t"')
    self.find('[a-z]+')
    self.findAll('a*')
    self.findAll('[a-z]', 2)
    self.matches('(?i)^ h[[:^digit:]]')
    self < '\uffff' && '😀' > '\uffff'
    bytes(self).size()
    '%d %x %X %o %b %% %s'.format([self.size(), 255, 255, 8, 5, true])
    r'.?\' + "[?" + '''a.all(''' + self`,
  ),
  shown(
    text,
    [
      "",
      ...words("1 -7 +7 0x10 1.5 1e6 .5e-5 9223372036854775808 T inf 1h1.5s -1.5us 1d 2030-01-31T23:30:00.50-02:00"),
    ],
    `int(self)
    uint(self)
    string(double(self))
    bool(self)
    string(duration(self))
    duration(self).getMilliseconds()
    int(duration(self))
    string(timestamp(self) + duration('1h'))`,
  ),
  shown(
    formatted("date-time"),
    words("2024-12-31T23:30:01.25-02:00 1969-07-20T20:17:40.5Z 2030-01-01t00:00:00z"),
    `[self.getFullYear(), self.getMonth(), self.getDate(), self.getDayOfMonth(), self.getDayOfWeek(), self.getDayOfYear()]
    [self.getHours(), self.getMinutes('-00:45'), self.getSeconds(), self.getMilliseconds(), self.getHours('UTC')]
    self.getHours('Europe/Paris')
    string(self)
    int(self)
    string(self - timestamp(86400))
    type(self) == google.protobuf.Timestamp`,
  ),
  shown(formatted("date"), ["2024-02-29"], "string(self)"),
  shown(formatted("duration"), ["90m", "3 days", "1w 2hr"], "string(self)\nself > duration('2h')"),
  shown(formatted("byte"), ["aGk=", "+/+/"], "size(self)\nstring(self)"),
  shown(
    int,
    [0, -7, 2 ** 53 - 1],
    `self / 2
    self % 4
    10 / self
    self * self
    -self
    uint(self) + 1u
    self < 0.5
    string(double(self))`,
  ),
  shown(number, [2, 0.5, -1e21], "type(self) == double\nstring(self / 4.0)\nint(self)\nself >= 2"),
  group(
    intOrString,
    [5, "50%"],
    `self == 5
    self != '50%'
    self > 3
    self.endsWith('%')
    self > 3 || self.endsWith('%')
    self in [1, 5]
    type(self) == string ? self.matches('^[0-9]+%$') : self < 3`,
  ),
  group(
    object({ a: int, n: { ...int, nullable: true }, namespace: text, "x-y.z/w__v": int, o: object({ p: int }) }),
    [{}, { a: 1, n: null, namespace: "x", "x-y.z/w__v": 2, o: { p: 3 } }, { n: 2, o: {} }],
    `self.a == 1
    has(self.n)
    self.n > 0
    self.a == 1 || true
    self.a == 1 && false
    !(self.a == 1 && true)
    self.a in []
    self.__namespace__ == 'x'
    self.namespace == 'x'
    self.x__dash__y__dot__z__slash__w__underscores__v == 2
    has(self.o.p)
    has(self.?o.p)
    self.?o.p.orValue(0) == 3
    self.?o.?p.hasValue()
    self.?a.or(self.?n).value() == 2
    self.?a == optional.of(1)
    self.?a.optMap(x, x + 1).orValue(0) == 2
    self.?o.optFlatMap(x, x.?p) == optional.none()
    [?self.?a, ?self.?n, 7].size() == 2
    {?'k': self.?a, 'j': 1}.size() == 2
    optional.ofNonZeroValue(self.?a.orValue(0)).hasValue()
    optional.unwrap([self.?a, self.?n]) == [1]
    [has(self.a), has(self.n), has(self.o)].exists_one(x, x)`,
  ),
  shown(
    list(int),
    [[], [3, 1, 3], [0, 2]],
    `self.isSorted()
    self.sum()
    [self.min(), self.max()]
    [self.indexOf(3), self.lastIndexOf(3)]
    self[1]
    self[?2].orValue(-1)
    self.first().orValue(-1) + self.last().orValue(-1)
    self + [9]
    self.map(x, x > 0, x * 2)
    self.filter(x, x > 1)
    self.all(x, 6 / x == 2)
    self.exists(x, 6 / x == 3)
    self.exists_one(x, 6 / x == 3)
    self.all(i, x, i <= x)
    self.existsOne(i, x, i == x)
    self.transformList(i, x, i > 0, i + x)
    self.transformMap(i, x, x + 1)[1]
    self.transformMapEntry(i, x, {x: i}).size()
    self.all(x, self.exists(self, self == x))
    [sets.contains(self, [3]), sets.equivalent(self, [1, 3]), sets.intersects(self, [2, 9])]`,
  ),
  shown(list(text), [[], ["b", "a"]], "self.join('|')\nself.join()\nself.min()"),
  shown(list(number), [[], [1, 0.5]], "string(self.sum() + 0.25)"),
  shown(list(formatted("duration")), [[], ["1s", "1m"]], "string(self.sum())"),
  group(
    map({ ...int, nullable: true }),
    [{}, { a: 1, "b-c": 2 }, { a: null }],
    `'a' in self
    has(self.a)
    self.a > 0
    self['b-c'] == 2
    self[?'b-c'].hasValue()
    self.all(k, k.size() == 1)
    self.exists(k, v, k == 'a' && v == 1)
    self == {'a': 1, 'b-c': 2}`,
  ),
  group(
    pair(list(text, "set")),
    [
      [
        ["x", "y"],
        ["y", "x"],
      ],
      [["x"], ["y"]],
    ],
    `self[0] == self[1]
    self[0] == ['y', 'x']
    ['y', 'x'] == self[0]
    (self[0] + self[1]).size() == 2`,
  ),
  group(
    pair(list(text)),
    [
      [
        ["x", "y"],
        ["y", "x"],
      ],
    ],
    "self[0] == self[1]\n(self[0] + self[1]).size() == 4",
  ),
  ...["name", "namespace"].map((key) => {
    const item = (name, n) => ({ [key]: name, n });
    const a = [item("x", 1), item("y", 2)];
    const values = [a.toReversed(), [item("y", 3), item("z", 4)]].map((b) => [a, b]);
    return shown(pair(keyed(key)), values, "self[0] == self[1]\n(self[0] + self[1]).map(it, it.n)");
  }),
  group(
    pair(object({ n: int }, { "x-kubernetes-preserve-unknown-fields": true })),
    [{ x: [1] }, { x: [2] }, { y: 1 }, {}].map((b) => [{ x: [1] }, b]),
    "self[0] == self[1]",
  ),
  group(
    pair({ type: "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true }),
    [{ name: "x" }, { name: "x", labels: { a: "b" } }, { generateName: "y" }].map((metadata) =>
      [metadata, { name: "x" }].map((it) => ({ apiVersion: "v1", kind: "Pod", metadata: it })),
    ),
    "self[0].kind == 'Pod' && self[0].metadata.name == 'x'\nself[0] == self[1]",
  ),
  shown(
    text,
    [
      ...words(`HTTPS://user:pw@Example.com:8443/a%2Fb/é?k=1&k=2+3&j;=4#top /path?k=%41 //host/x mailto:a@b example.com
        http://[::1]:80/ http://[::1 http://a:b/ http://a/%zz http://a#b http://a/#%zz http://é/[x] http://%41/ * :a`),
      ...["", "http://a b/", "http://a/b c"],
    ],
    `isURL(self)
    [url(self).getScheme(), url(self).getPort()]
    url(self).getHost()
    url(self).getHostname()
    url(self).getEscapedPath()
    url(self).getQuery()['k']`,
  ),
  shown(
    text,
    words(`10.1.2.3 010.1.2.3 0.0.0.0 127.0.0.1 224.0.0.9 169.254.1.1 255.255.255.255 1.2.3 :: ::1 2001:DB8:0:0:1:0:0:1
      1:0:3:4:5:6:7:: fe80::1 fe80::1%eth0 ff12::1 ::ffff:1.2.3.4 ::1.2.3.4 1:2:3:4:5:6:7:8:9`),
    `[isIP(self), isIP(self) && ip.isCanonical(self)]
    string(ip(self))
    [ip(self).isUnspecified(), ip(self).isLoopback(), ip(self).isGlobalUnicast()]
    [ip(self).isLinkLocalUnicast(), ip(self).isLinkLocalMulticast(), ip(self).family() == 4]
    cidr('10.0.0.0/8').containsIP(self)`,
  ),
  shown(
    text,
    words("10.1.2.3/16 10.0.0.0/7 10.0.0.0/08 10.0.0.0/33 2001:db8::1/32 10.0.0.0"),
    `isCIDR(self)
    [string(cidr(self).masked()), string(cidr(self).ip()), string(cidr(self).prefixLength())]
    [cidr('10.0.0.0/8').containsCIDR(self), cidr(self) == cidr(self).masked()]`,
  ),
  shown(
    text,
    ["", ...words("1 1000m 1.5Gi 2Gi 1Pi 9Ei -5k 1e3 1E 1.0 0.0000000001 1K 1ki Mi . 1e 12345678901234567890")],
    `isQuantity(self)
    quantity(self).asInteger()
    string(quantity(self).asApproximateFloat())
    [sign(quantity(self)), quantity(self).compareTo(quantity('1k')), quantity(self).add(1).sub(quantity('1k')).compareTo(quantity('1'))]
    [quantity(self).isLessThan(quantity('1')), quantity(self).isGreaterThan(quantity('1')), quantity(self).add(1).isInteger()]
    [quantity(self) == quantity('1'), quantity(self).add(0) == quantity('1')]
    quantity('1') == quantity(self).add(0)`,
  ),
  shown(
    text,
    words("1.2.3 v1.2 01.02.03 1.2.3-rc.1+b 1.2.3-rc.10 1.2.3-rc 1.2.3-01 1.2.3-1 1.2-rc 1.2.3+ 1.2.00-a 1..3"),
    `[isSemver(self), isSemver(self, true)]
    [semver(self, true).major(), semver(self, true).minor(), semver(self, true).patch()]
    semver(self).compareTo(semver('1.2.3-rc.2'))
    semver(self) == semver('1.2.3-rc.1')`,
  ),
  shown(
    text,
    [
      "",
      ...words(`a 1a a- A- a.- a.b a_B x.io/Y a/b/c /a aGk= aGk 2030-02-30 2030-02-28 2030-02-28T10:00:00Z
        00000000-0000-4000-8000-000000000000 00000000000040008000000000000000`),
    ],
    `${JSON.stringify(
      words(`dns1123Label dns1123Subdomain dns1035Label dns1123LabelPrefix dns1123SubdomainPrefix dns1035LabelPrefix
        qualifiedName labelValue uri uuid byte date datetime`),
    )}.filter(name, !format.named(name).value().validate(self).hasValue())
    format.dns1123Label().validate(self).hasValue()`,
  ),
  group(
    object({ a: int, m: map(int) }),
    [{ a: 1 }],
    [
      { rule: " self.a > 1 // a comment's .? \n" },
      { rule: "false", reason: "FieldValueRequired", message: "needs m", fieldPath: ".m" },
      { rule: "false", reason: "FieldValueForbidden", message: " no ", fieldPath: "['a']" },
      { rule: "false", reason: "FieldValueDuplicate", message: "twice" },
      { rule: "false", messageExpression: "' '" },
      { rule: "false", messageExpression: "'a\\nb'", message: "one line" },
      { rule: "self.a == oldSelf.a + 1" },
      { rule: "oldSelf.hasValue()", optionalOldSelf: true },
    ],
  ),
];

const { items: port, ...ports } = keyed("name");
const positive = { "x-kubernetes-validations": [{ rule: "self.n > 0" }] };
const growing = { "x-kubernetes-validations": [{ rule: "self.n >= oldSelf.n" }] };
const [x0, x1, y0, y2] = words("x0 x1 y0 y2").map(([name, n]) => ({ name, n: Number(n) }));

/** Each value is `[old, new]`. The old ones are stored before the CRD has its rules. */
export const onUpdate = [
  group(
    object({ n: int, "a-b": int, at: formatted("date") }),
    [
      [{ n: 0 }, { n: 0 }],
      [{ n: 1, "a-b": 1, at: "2030-01-01" }, { n: 0 }],
      [undefined, { n: 0 }],
      [{}, {}],
      [{ at: "2030-01-01" }, { at: "2030-01-01" }],
    ],
    [
      "self.n > 0",
      "self == oldSelf",
      "self.n > oldSelf.n",
      { rule: "false", messageExpression: "'was %d'.format([oldSelf.n])" },
      { rule: "!oldSelf.hasValue() || self == oldSelf.value()", optionalOldSelf: true },
      { rule: "oldSelf.?n.orValue(5) == 1", optionalOldSelf: true },
      { rule: "oldSelf.?a__dash__b.hasValue()", optionalOldSelf: true },
      { rule: "has(oldSelf.value().a__dash__b)", optionalOldSelf: true },
    ],
  ),
  ...[
    { ...ports, items: { ...port, ...positive } },
    { ...ports, items: { ...port, ...growing } },
    list({ ...port, ...positive }),
    { ...ports, items: port, "x-kubernetes-validations": [{ rule: "self.all(it, it.n > 0)" }] },
    { ...ports, items: port, "x-kubernetes-validations": [{ rule: "self == oldSelf.value()", optionalOldSelf: true }] },
  ].map((schema) =>
    group(
      schema,
      [
        [[x0], [x0]],
        [[x0], [y2, x0]],
        [[x1, y2], [y0]],
        [
          [x0, y2],
          [y2, x0],
        ],
      ],
      [],
    ),
  ),
];
