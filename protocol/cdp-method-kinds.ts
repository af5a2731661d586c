/** Methods that read or subscribe, by domain. Every other method acts, known or not. */
const READING: Record<string, string> = {
  Accessibility: `disable enable getPartialAXTree getFullAXTree getRootAXNode getAXNodeAndAncestors
    getChildAXNodes queryAXTree`,
  Animation: "disable enable getCurrentTime getPlaybackRate",
  Audits: "getEncodedResponse disable enable checkFormsIssues",
  Autofill: "disable enable",
  Browser: `getVersion getBrowserCommandLine getHistograms getHistogram getWindowBounds getWindowForTarget
    getGlobalPrivacyControl`,
  CSS: `disable enable getBackgroundColors getComputedStyleForNode getLonghandProperties getInlineStylesForNode
    getAnimatedStylesForNode getMatchedStylesForNode getEnvironmentVariables getMediaQueries getPlatformFontsForNode
    getStyleSheetText getLayersForNode getLocationForSelector collectClassNames resolveValues startRuleUsageTracking
    stopRuleUsageTracking takeCoverageDelta trackComputedStyleUpdates takeComputedStyleUpdates`,
  CacheStorage: "requestCacheNames requestCachedResponse requestEntries",
  DOM: `disable enable getAttributes getBoxModel getContentQuads getVisibleContentQuads getDocument
    getFlattenedDocument getNodesForSubtreeByStyle getNodeForLocation getOuterHTML getRelayoutBoundary
    getSearchResults getTopLayerElements getElementByRelation getNodeStackTraces getFileInfo getDetachedDomNodes
    getFrameOwner getContainerForNode getQueryingDescendantsForContainer getAnchorElement
    getImplicitAnchorCandidates collectClassNamesFromSubtree describeNode discardSearchResults performSearch
    pushNodeByPathToFrontend pushNodesByBackendIdsToFrontend querySelector querySelectorAll requestChildNodes
    requestNode resolveNode`,
  DOMDebugger: "getEventListeners",
  DOMSnapshot: "disable enable getSnapshot captureSnapshot",
  DOMStorage: "disable enable getDOMStorageItems",
  Emulation: "getOverriddenSensorInformation getScreenInfos canEmulate",
  Fetch: "getResponseBody takeResponseBodyAsStream",
  IO: "close read resolveBlob",
  IndexedDB: "disable enable getMetadata requestData requestDatabase requestDatabaseNames",
  Inspector: "disable enable",
  LayerTree: "disable enable",
  Log: "disable enable clear startViolationsReport stopViolationsReport",
  Media: "enable disable",
  Memory: `getDOMCounters getDOMCountersForLeakDetection getAllTimeSamplingProfile getBrowserSamplingProfile
    getSamplingProfile`,
  Network: `disable enable getAllCookies getCertificate getCookies getResponseBody getRequestPostData
    getSecurityIsolationStatus searchInResponseBody streamResourceContent`,
  Overlay: "disable enable",
  Page: `disable enable getAppManifest getInstallabilityErrors getManifestIcons getAppId getSubApps
    getSiblingSubApps getAdScriptAncestry getSpellCheckCustomDictionary getFrameTree getLayoutMetrics
    getNavigationHistory getResourceContent getResourceTree getPermissionsPolicyState getOriginTrials
    getAnnotatedPageContent captureScreenshot captureSnapshot createIsolatedWorld printToPDF screencastFrameAck
    searchInResource setLifecycleEventsEnabled startScreencast stopScreencast`,
  Performance: "disable enable getMetrics",
  PerformanceTimeline: "enable",
  Preload: "enable disable",
  Security: "disable enable",
  ServiceWorker: "disable enable",
  Storage: `getStorageKeyForFrame getStorageKey getCookies getUsageAndQuota getTrustTokens
    getPrivateVerificationTokens getPrivateVerificationTokensIssuerConfigs`,
  SystemInfo: "getInfo getFeatureState getSupportedScrollbarTypes getProcessInfo",
  Target: `getBrowserContexts getTargetInfo getTargets getDevToolsTarget attachToTarget attachToBrowserTarget
    autoAttachRelated detachFromTarget setAutoAttach setDiscoverTargets`,
  Tracing: "getCategories getTrackEventDescriptor start end",
  WebAudio: "enable disable getRealtimeData",
  WebMCP: "enable disable",
  Console: "disable enable",
  Debugger: `disable enable getPossibleBreakpoints getScopeChain getScriptSource getWasmBytecode getStackTrace
    searchInContent setAsyncCallStackDepth setSkipAllPauses setBlackboxPatterns`,
  HeapProfiler: `disable enable getHeapObjectId getObjectByHeapObjectId getSamplingProfile startSampling
    stopSampling takeHeapSnapshot`,
  Profiler: `disable enable getBestEffortCoverage setSamplingInterval start stop startPreciseCoverage
    stopPreciseCoverage takePreciseCoverage`,
  Runtime: `disable enable getIsolateId getHeapUsage getProperties getExceptionDetails awaitPromise
    discardConsoleEntries globalLexicalScopeNames queryObjects releaseObject releaseObjectGroup
    runIfWaitingForDebugger setAsyncCallStackDepth`,
  Schema: "getDomains",
};

const ACTING = {
  input: `Input.dispatchKeyEvent Input.dispatchMouseEvent Input.dispatchTouchEvent Input.dispatchDragEvent
    Input.insertText Input.imeSetComposition Input.emulateTouchFromMouseEvent Input.synthesizePinchGesture
    Input.synthesizeScrollGesture Input.synthesizeTapGesture Page.handleJavaScriptDialog DOM.setFileInputFiles
    Page.handleFileChooser`,
  navigation: "Page.navigate Page.reload Page.navigateToHistoryEntry",
  tab: "Target.createTarget Target.closeTarget Target.activateTarget Page.bringToFront Page.close",
  script: `Runtime.evaluate Runtime.callFunctionOn Runtime.compileScript Runtime.runScript Debugger.evaluateOnCallFrame
    Page.addScriptToEvaluateOnNewDocument Page.addScriptToEvaluateOnLoad WebMCP.invokeTool`,
} as const;

export type MethodKind = keyof typeof ACTING | "read" | "change";

const words = (text: string): string[] => text.split(/\s+/);

export const METHOD_KINDS: ReadonlyMap<string, MethodKind> = new Map<string, MethodKind>([
  ...Object.entries(READING).flatMap(([domain, names]) =>
    words(names).map((name) => [`${domain}.${name}`, "read"] as const),
  ),
  ...Object.entries(ACTING).flatMap(([kind, methods]) =>
    words(methods).map((method) => [method, kind as MethodKind] as const),
  ),
]);

export function methodKind(method: string): MethodKind {
  return METHOD_KINDS.get(method) ?? "change";
}
