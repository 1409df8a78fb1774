// The JSON that page_data.py writes. A number that is named after a record is an index into that record's array.

interface ReportData {
  title: string;
  notes: string[];
  clusters: Cluster[];
  pipelines: Pipeline[];
  activities: Activity[];
  triggers: Trigger[];
  assets: Asset[];
  calls: Call[];
  events: StorageEventLink[];
  handoffs: Handoff[];
  accesses: Access[];
  matches: Match[];
  flows: Flow[];
  matchKinds: Record<string, { confidence: string; description: string }>;
  tabs: Tab[];
}

/** A folder, or a generated group of pipelines. Index 0 is the whole factory. */
interface Cluster {
  kind: "folder" | "group";
  name: string;
  path: string;
  parent: number | null;
  pipelineCount: number;
}

/** Label and value pairs, in display order. */
type Properties = [string, string][];

interface Pipeline {
  name: string;
  /** Null for a pipeline that is referenced but is not in the export. */
  cluster: number | null;
  isUtility: boolean;
  properties: Properties;
  runSummary: string;
}

interface Activity {
  pipeline: number;
  name: string;
  type: string;
  parent: number | null;
  branch: string;
  dependencies: { activity: number; conditions: string[] }[];
  state: "" | "Inactive" | "Not reached";
  touchesData: boolean;
  blindSpotCount: number;
  code: { kind: string; name: string; file: string }[];
  datasets: string[];
  properties: Properties;
  runSummary: string;
}

interface Trigger {
  name: string;
  type: string;
  state: string;
  schedule: string;
  pipelines: number[];
}

interface Asset {
  store: string;
  key: string;
  /** The key without the store's address. With `storeLabel`, it is unique. */
  path: string;
  storeLabel: string;
  isPathUnique: boolean;
  shape: string;
  /** False for a directory or wildcard that is read only to collect other assets. */
  isListed: boolean;
  /** False if part of the name is known only at run time. */
  isFixed: boolean;
  isOperational: boolean;
}

interface Call {
  activity: number;
  callee: number;
  waits: boolean;
}

interface StorageEventLink {
  activity: number;
  trigger: number;
  key: string;
}

interface Handoff {
  producer: number;
  consumer: number;
  asset: number;
  matchKind: string;
  access: AccessKind;
}

type AccessKind = "read" | "write" | "metadata" | "delete" | "clear";

interface Access {
  activity: number;
  asset: number;
  kind: AccessKind;
}

/** The activity's read of asset `read` matches another asset, `written`. */
interface Match {
  activity: number;
  read: number;
  written: number;
  matchKind: string;
}

/** One read that feeds one write. */
interface Flow {
  activity: number;
  source: number;
  sink: number;
  position: string;
}

interface ColumnData {
  texts: string[];
  rows: ColumnEdgeRow[];
}

/** The fields after `sink` are indexes into `texts`. */
type ColumnEdgeRow = [
  activity: number,
  source: number,
  sink: number,
  sourceColumn: number,
  /** The empty text for a join, filter, group or sort key, which affects every column. */
  sinkColumn: number,
  transformation: number,
  expression: number,
  position: number,
];

interface Tab {
  id: string;
  title: string;
  count: number;
  tables: Table[];
}

interface Table {
  id: string;
  title: string;
  description: string;
  columns: TableColumn[];
  rows: Cell[][];
}

interface TableColumn {
  title: string;
  kind:
    | "text"
    | "number"
    | "bar"
    | "category"
    | "status"
    | "times"
    | "pipeline"
    | "activity"
    | "asset"
    | "trigger"
    | "wave";
  /** The title of the column that holds an activity's pipeline or an asset's store. */
  qualifier: string;
}

type Cell = string | number | null | string[];

/** What a view function returns for a route. */
interface View {
  title: string;
  tab: string;
  toolbar: Content;
  content: HTMLElement;
  panel?: Content;
}

type Content = Node | string | null | undefined | false | Content[];

declare module "graphviz" {
  export class Graphviz {
    static load(): Promise<Graphviz>;
    layout(source: string, format: string, engine: string): string;
  }
}
