{{/* lostFields repeats the rule of the CRDs' guard, so that Helm can refuse before it changes anything. */}}

{{/* Takes two schemas and their path. Gives each field that the first holds and the second does not, after a space. */}}
{{- define "kubewright.lostFields" -}}
{{- $old := index . 0 }}{{ $new := index . 1 }}{{ $path := index . 2 -}}
{{- if deepEqual $old $new -}}
{{- else if not (and (kindIs "map" $old) (kindIs "map" $new)) }} {{ $path }}
{{- else -}}
{{- $preserves := hasKey $new "x-kubernetes-preserve-unknown-fields" -}}
{{- if and (hasKey $old "x-kubernetes-preserve-unknown-fields") (not $preserves) }} {{ $path }}.*{{ end -}}
{{- $fields := $new.properties | default dict -}}
{{- range $key, $field := $old.properties -}}
{{- if or (hasKey $fields $key) (not $preserves) }}{{ include "kubewright.lostFields" (list $field (get $fields $key) (print $path "." $key)) }}{{ end -}}
{{- end -}}
{{- range $key, $value := pick $old "items" "additionalProperties" -}}
{{- if or (hasKey $new $key) (not $preserves) }}{{ include "kubewright.lostFields" (list $value (get $new $key) (print $path "[*]")) }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The same for two lists of a CRD's versions. */}}
{{- define "kubewright.lostInVersions" -}}
{{- $schemas := dict -}}
{{- range last . }}{{ $_ := set $schemas .name .schema.openAPIV3Schema }}{{ end -}}
{{- range first . }}{{ include "kubewright.lostFields" (list .schema.openAPIV3Schema (get $schemas .name) .name) }}{{ end -}}
{{- end -}}

{{/*
Takes the root, the names of the CRDs and the project's version. It compares each CRD with the installed one, and sets:
.kubewright.crds, with the spec and release to install by name, and .kubewright.oldestRevision, the first revision with all their fields.
*/}}
{{- define "kubewright.compareCrds" -}}
{{- $root := index . 0 }}{{ $release := index . 2 -}}
{{- if not (hasKey $root "kubewright") -}}
{{- $crds := dict }}{{ $oldest := 0 -}}
{{- range $name := ternary (index . 1) (list) $root.Values.crds.install -}}
{{- $chosen := dict "spec" (include (print "kubewright.spec." $name) $root) "release" $release -}}
{{- with $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name -}}
{{- $versions := (fromYaml $chosen.spec).versions }}{{ $inUse := list -}}
{{- range $live.spec.versions }}{{ if or .served .storage }}{{ $inUse = append $inUse . }}{{ end }}{{ end -}}
{{- $lost := include "kubewright.lostInVersions" (list $inUse $versions) -}}
{{- $added := include "kubewright.lostInVersions" (list $versions $live.spec.versions) -}}
{{- $installed := dig "annotations" "kubewright.dev/release" "0.0.0" $live.metadata -}}
{{- $order := (semver $release).Compare (semver $installed) -}}
{{- $loss := printf "This chart's %s lacks %s, so stored data would be erased." $name (trim $lost | abbrev 500) -}}
{{- if or (not $lost) (gt $order 0) -}}
{{- else if or $added (eq $order 0) -}}
{{- fail (printf "%s To remove that for good, raise the version in package.json above %s." $loss $installed) -}}
{{- else if eq $live.spec.conversion.strategy "Webhook" -}}
{{- fail (printf "%s The installed CRD cannot stay either, as only release %s can convert it. Ship the older code with that release's CRD and conversion." $loss $installed) -}}
{{- else -}}
{{- $chosen = dict "spec" (toJson (omit $live.spec "conversion")) "release" $installed -}}
{{- end -}}
{{- $since := int (dig "labels" "kubewright.dev/oldest-revision" "0" $live.metadata) -}}
{{- if $root.Release.IsUpgrade }}{{ $oldest = max $oldest (min $root.Release.Revision (ternary $since $root.Release.Revision (empty $added))) }}{{ end -}}
{{- end -}}
{{- $_ := set $crds $name $chosen -}}
{{- end -}}
{{- $_ := set $root "kubewright" (dict "crds" $crds "oldestRevision" (int $oldest)) -}}
{{- end -}}
{{- end -}}
