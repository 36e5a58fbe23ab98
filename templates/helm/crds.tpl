{{/* lostFields repeats the rule of the CRDs' guard, so that Helm can refuse before it changes anything. */}}

{{/* Takes two schemas and their path. Gives each field that the first holds and the second does not, after a space. */}}
{{- define "kubewright.lostFields" -}}
{{- $old := index . 0 }}{{ $new := index . 1 }}{{ $path := index . 2 -}}
{{- /* In the place of a schema, a boolean keeps the keys and nothing below them. */ -}}
{{- if kindIs "bool" $old }}{{ $old = dict }}{{ end }}{{ if kindIs "bool" $new }}{{ $new = dict }}{{ end -}}
{{- if deepEqual $old $new -}}
{{- else if not (and (kindIs "map" $old) (kindIs "map" $new)) }} {{ $path }}
{{- else -}}
{{- $preserved := get $old "x-kubernetes-preserve-unknown-fields" }}{{ $preserves := get $new "x-kubernetes-preserve-unknown-fields" -}}
{{- /* It stands for the schema of a value that was kept as an unknown field. */ -}}
{{- $unknown := dict "x-kubernetes-preserve-unknown-fields" true "unknown" true -}}
{{- if $preserves -}}
{{- else if $old.unknown }}{{ if and (eq (get $new "type") "object") (kindIs "invalid" $new.additionalProperties) }} {{ $path }}.*{{ end -}}
{{- else if $preserved }} {{ $path }}.*
{{- else if and (get $old "x-kubernetes-embedded-resource") (not (get $new "x-kubernetes-embedded-resource")) }} {{ $path }}.metadata
{{- end -}}
{{- $oldFields := $old.properties | default dict }}{{ $fields := $new.properties | default dict -}}
{{- range $key, $field := $oldFields -}}
{{- if or (hasKey $fields $key) (not $preserves) }}{{ include "kubewright.lostFields" (list $field (get $fields $key) (print $path "." $key)) }}{{ end -}}
{{- end -}}
{{- range $key, $field := ternary (dict) $fields (empty $preserved) -}}
{{- if not (hasKey $oldFields $key) }}{{ include "kubewright.lostFields" (list $unknown $field (print $path "." $key)) }}{{ end -}}
{{- end -}}
{{- range $key := list "items" "additionalProperties" -}}
{{- $had := not (kindIs "invalid" (index $old $key)) }}{{ $has := not (kindIs "invalid" (index $new $key)) -}}
{{- if ternary (or $had $preserved) (and $had (not $preserves)) $has -}}
{{- include "kubewright.lostFields" (list (ternary (get $old $key) $unknown $had) (get $new $key) (print $path "[*]")) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The same for two lists of a CRD's versions. */}}
{{- define "kubewright.lostInVersions" -}}
{{- $schemas := dict -}}
{{- range last . }}{{ $_ := set $schemas .name .schema.openAPIV3Schema }}{{ end -}}
{{- range first . }}{{ include "kubewright.lostFields" (list .schema.openAPIV3Schema (get $schemas .name) .name) }}{{ end -}}
{{- end -}}

{{/* Takes the root, the installed guard, and a finalizer with its kind. It fails if a resource that we watch or have watched holds that finalizer. */}}
{{- define "kubewright.assertNotHeld" -}}
{{- $root := first . }}{{ $it := last . }}{{ $holders := list -}}
{{- $before := dig "metadata" "annotations" "kubewright.dev/watched" "" (index . 1) }}{{ $watched := list -}}
{{- if and $before $root.Values.watchNamespaces }}{{ $watched = concat (splitList "," $before) $root.Values.watchNamespaces }}{{ end -}}
{{- if $root.Capabilities.APIVersions.Has (print $it.apiVersion "/" $it.kind) -}}
{{- range (lookup $it.apiVersion $it.kind "" "").items -}}
{{- $isOurs := or (not $watched) (not .metadata.namespace) (has .metadata.namespace $watched) -}}
{{- if and $isOurs (lt (len $holders) 10) (has $it.finalizer (.metadata.finalizers | default list)) -}}
{{- $holders = append $holders (print $it.kind " " (join "/" (compact (list .metadata.namespace .metadata.name)))) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- with $holders -}}
{{- fail (printf "This chart does not remove the finalizer %s, which is held by %s. Delete those, or ship a release that lists it in retiredFinalizers." $it.finalizer (join ", " .)) -}}
{{- end -}}
{{- end -}}

{{/* Takes the name of a CRD that the chart neither installs nor converts. It fails if a resource still needs that CRD's conversion. */}}
{{- define "kubewright.assertNotConverted" -}}
{{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" . }}{{ $names := list -}}
{{- if eq (dig "spec" "conversion" "strategy" "" $crd) "Webhook" -}}
{{- $version := "" }}{{ range $crd.spec.versions }}{{ if and .served (or .storage (not $version)) }}{{ $version = .name }}{{ end }}{{ end -}}
{{- range (lookup (print $crd.spec.group "/" $version) $crd.spec.names.kind "" "").items -}}
{{- if lt (len $names) 10 }}{{ $names = append $names (print .kind " " (join "/" (compact (list .metadata.namespace .metadata.name)))) }}{{ end -}}
{{- end -}}
{{- end -}}
{{- if $names -}}
{{- fail (printf "This chart does not convert %s, which is needed by %s. Delete those, or ship releases until their CRD has one version." . (join ", " $names)) -}}
{{- end -}}
{{- end -}}

{{/*
Takes the root, and what the chart holds. It compares each CRD with the installed one, and sets:
.kubewright.crds, with the spec and release to install by name, and .kubewright.additions, how often a rollback became unsafe:
a field or a version was added, or a finalizer or a converted kind was added or dropped. A drop counts, or a second rollback could repeat it unchecked.
That count never falls below one in the cluster, as the guard would then take the upgrade for a rollback.
*/}}
{{- define "kubewright.compareCrds" -}}
{{- $root := first . }}{{ $chart := last . }}{{ $release := $chart.release -}}
{{- if not (hasKey $root "kubewright") -}}
{{- $crds := dict }}{{ $counted := list }}{{ $gain := 0 -}}
{{- range $chart.deployments }}{{ $counted = append $counted (lookup "apps/v1" "Deployment" $root.Release.Namespace .) }}{{ end -}}
{{- $specs := ternary $chart.specs (dict) $root.Values.crds.install -}}
{{- if or $specs $root.Values.protectFinalizers -}}
{{- /* The CRDs' guard outlives its release, so the other is the newer if there are both. That of plain manifests says nothing. */ -}}
{{- $guard := dict -}}
{{- range list $chart.guard $chart.finalizerGuard -}}
{{- $it := lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" . -}}
{{- /* An installation in another namespace may hold the CRDs. */ -}}
{{- if or $specs (eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" $root.Release.Namespace $it) $root.Release.Namespace) -}}
{{- $counted = append $counted $it -}}
{{- if dig "metadata" "annotations" "kubewright.dev/finalizers" "" $it }}{{ $guard = $it }}{{ end -}}
{{- end -}}
{{- end -}}
{{- if $guard -}}
{{- $installed := fromJson (dig "annotations" "kubewright.dev/finalizers" "{}" $guard.metadata) -}}
{{- range $key, $_ := $chart.finalizers }}{{ if not (hasKey $installed $key) }}{{ $gain = 1 }}{{ end }}{{ end -}}
{{- range $key, $it := $installed -}}
{{- if not (hasKey $chart.finalizers $key) -}}
{{- $gain = 1 }}{{ if $root.Release.IsUpgrade }}{{ include "kubewright.assertNotHeld" (list $root $guard $it) }}{{ end -}}
{{- end -}}
{{- end -}}
{{- $converted := fromJsonArray (dig "annotations" "kubewright.dev/converted" "[]" $guard.metadata) -}}
{{- range $chart.converted }}{{ if not (has . $converted) }}{{ $gain = 1 }}{{ end }}{{ end -}}
{{- range $converted -}}
{{- if not (or (hasKey $specs .) (has . $chart.converted)) }}{{ $gain = 1 }}{{ if $root.Release.IsUpgrade }}{{ include "kubewright.assertNotConverted" . }}{{ end }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- range $name, $template := $specs -}}
{{- $chosen := dict "spec" (include $template $root) "release" $release -}}
{{- with $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name -}}
{{- $versions := (fromYaml $chosen.spec).versions }}{{ $inUse := list -}}
{{- $unmigrated := $live.status.storedVersions -}}
{{- range $versions }}{{ $unmigrated = without $unmigrated .name }}{{ end -}}
{{- range $live.spec.versions }}{{ if or .served (has .name $live.status.storedVersions) }}{{ $inUse = append $inUse . }}{{ end }}{{ end -}}
{{- $lost := include "kubewright.lostInVersions" (list $inUse $versions) -}}
{{- $added := include "kubewright.lostInVersions" (list $versions $live.spec.versions) -}}
{{- $installed := dig "annotations" "kubewright.dev/release" "0.0.0" $live.metadata -}}
{{- $order := (semver $release).Compare (semver $installed) -}}
{{- $loss := printf "This chart's %s lacks %s, so stored data would be erased." $name (trim $lost | abbrev 500) -}}
{{- if and $unmigrated (gt $order 0) -}}
{{- fail (printf "This chart's %s lacks %s, in which resources may be stored. First run kubewright migrate under a release that stores another version." $name (join " and " $unmigrated)) -}}
{{- else if or (not $lost) (gt $order 0) -}}
{{- else if or $added (eq $order 0) -}}
{{- fail (printf "%s To remove that for good, raise the version in package.json above %s." $loss $installed) -}}
{{- else if eq $live.spec.conversion.strategy "Webhook" -}}
{{- fail (printf "%s The installed CRD cannot stay either, as only release %s can convert it. Ship the older code with that release's CRD and conversion." $loss $installed) -}}
{{- else -}}
{{- $chosen = dict "spec" (toJson (omit $live.spec "conversion")) "release" $installed -}}
{{- end -}}
{{- $counted = append $counted $live }}{{ if $added }}{{ $gain = 1 }}{{ end -}}
{{- end -}}
{{- $_ := set $crds $name $chosen -}}
{{- end -}}
{{- $additions := 0 -}}
{{- range compact $counted }}{{ $additions = max $additions (int (dig "labels" "kubewright.dev/additions" "0" .metadata)) }}{{ end -}}
{{- $_ := set $root "kubewright" (dict "crds" $crds "additions" (int (add $additions $gain))) -}}
{{- end -}}
{{- end -}}
