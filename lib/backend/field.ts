export type FieldCreation = never;
export type FieldOperation = never;
